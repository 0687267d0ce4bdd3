//! `copal login`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Context;
use clap::ArgMatches;

use super::{Exit, arguments, block_on, print};
use crate::job::{JobError, Method, log_in};
use crate::settings::Mistakes;

pub fn run(matches: &ArgMatches) -> Result<Exit, JobError> {
    let settings = arguments::settings(matches)?;
    let url = settings.seeds[0].address().url.clone();
    let output = matches.get_one::<PathBuf>("saved-as").expect("it is required");
    let method = match matches.get_one::<String>("user") {
        Some(user) => Method::Scripted(user.clone(), password(matches.get_one("password-file"))?),
        None => Method::ByHand(async {
            eprintln!("Log in in the window. Then, with the window still open, press Enter here.");
            tokio::task::spawn_blocking(|| std::io::stdin().read_line(&mut String::new())).await
        }),
    };
    let landing = block_on(log_in(&url, method, settings, output))??;
    print(&format!(
        "Saved the session at {landing} to {}. Keep that file as you would a password.\n",
        output.display()
    ));
    Ok(Exit::Done)
}

/// There is no flag for the password itself, since other users can read a command line.
fn password(file: Option<&PathBuf>) -> Result<String, JobError> {
    Ok(if let Some(path) = file {
        let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
        text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()
    } else if let Ok(password) = std::env::var("COPAL_PASSWORD") {
        password
    } else if std::io::stdin().is_terminal() {
        rpassword::prompt_password("Password: ").map_err(anyhow::Error::from)?
    } else {
        return Err(Mistakes(vec![
            "give the password in COPAL_PASSWORD or with `--password-file`".into(),
        ])
        .into());
    })
}
