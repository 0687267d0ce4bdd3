//! The commands and their flags. Those for settings come from the catalog.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use crate::settings::{Kind, Layer, Mistakes, Setting, Settings, catalog};

const LOGIN_SETTINGS: [&str; 8] = [
    "language",
    "device",
    "user_agent",
    "bot_name",
    "page_timeout",
    "trust_certificate",
    "resolve",
    "allow_address",
];

pub fn command() -> Command {
    let json = |help| Arg::new("json").long("json").action(ArgAction::SetTrue).help(help);
    let summary_as_json = json("Print the summary as JSON.");
    let path = |id: &'static str, name: &'static str| {
        Arg::new(id).value_name(name).value_parser(value_parser!(PathBuf))
    };
    let crawl = Command::new("crawl")
        .about("Render a site or a list of URLs, and archive it as WARC and WACZ")
        .arg(
            Arg::new("seeds")
                .value_name("URL")
                .action(ArgAction::Append)
                .help("The URLs to start from."),
        )
        .arg(path("config", "FILE").long("config").help("A YAML file of settings. Flags beat it."))
        .arg(
            Arg::new("set")
                .long("set")
                .value_name("KEY=VALUE")
                .action(ArgAction::Append)
                .help("Give any setting by its YAML key."),
        )
        .arg(summary_as_json.clone())
        .args(catalog().iter().filter_map(flag));
    let resume = Command::new("resume")
        .about("Continue a crawl that was stopped or killed")
        .arg(path("folder", "DIR").required(true).help("The crawl folder."))
        .arg(
            path("browser_profile", "FILE")
                .long("browser-profile")
                .help("A new session, if the old one has ended."),
        )
        .arg(summary_as_json);
    let applies_to_login = |setting: &&Setting| LOGIN_SETTINGS.contains(&setting.key.as_str());
    let login = Command::new("login")
        .about("Log in to a site, and save the session as a browser profile")
        .arg(Arg::new("seeds").value_name("URL").required(true).help("The login page."))
        .arg(
            path("profile", "FILE")
                .long("output")
                .required(true)
                .help("Where to save the profile."),
        )
        .arg(
            Arg::new("user")
                .long("user")
                .value_name("NAME")
                .help("Fill in the form as this user. Without it, a window opens."),
        )
        .arg(
            path("password-file", "FILE")
                .long("password-file")
                .requires("user")
                .help("Holds the password. By default it is COPAL_PASSWORD, or asked for."),
        )
        .args(catalog().iter().filter(applies_to_login).filter_map(flag));
    let settings = Command::new("settings")
        .about("List every setting")
        .arg(json("Print the JSON Schema of a config file."));
    Command::new("copal")
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .max_term_width(100)
        .subcommands([crawl, resume, login, settings])
}

fn flag(setting: &Setting) -> Option<Arg> {
    let mut help = setting.help.clone();
    if let Kind::Choice(choices) = &setting.kind {
        help.extend(choices.iter().map(|(word, meaning)| format!("\n  {word}: {meaning}")));
    }
    help.extend(setting.is_list.then_some(" Can be repeated."));
    help.extend(setting.default.as_ref().map(|default| format!(" [default: {default}]")));
    let flag = Arg::new(&setting.key)
        .long(setting.flag.as_ref()?)
        .value_name(&setting.placeholder)
        .help(help)
        .help_heading(&setting.group)
        .action(ArgAction::Append)
        .allow_negative_numbers(true);
    Some(match setting.kind {
        Kind::Switch => flag.num_args(0..=1).require_equals(true).default_missing_value("true"),
        _ => flag,
    })
}

/// The settings that the arguments of `crawl` or `login` give.
pub fn settings(matches: &ArgMatches) -> Result<Settings, Mistakes> {
    let texts = |id: &str| matches.try_get_many::<String>(id).ok().flatten().into_iter().flatten();
    let mut flags = Layer::default();
    for (seed, position) in texts("seeds").zip(1..) {
        flags.set("seeds", seed, &format!("URL {position} on the command line"));
    }
    for setting in catalog() {
        let Some(flag) = &setting.flag else { continue };
        texts(&setting.key).for_each(|text| flags.set(&setting.key, text, &format!("--{flag}")));
    }
    texts("set").for_each(|pair| flags.set_pair(pair));
    let file =
        matches.try_get_one::<PathBuf>("config").ok().flatten().map(|path| Layer::from_file(path));
    Settings::from_layers(file.into_iter().chain([flags]))
}
