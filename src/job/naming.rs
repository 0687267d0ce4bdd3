//! A first pass over the seeds, which refuses a crawl without any and gives it a name.

use std::io;

use sha2::{Digest, Sha256};
use url::{Position, Url};

use crate::settings::{Mistakes, Settings};

const MAX_SLUG_CHARS: usize = 60;
const MAX_BAD_LINES_IN_REFUSAL: usize = 100;

pub(super) struct SeedSurvey {
    pub name: String,
    pub slug: String,
    pub bad_lines: u64,
    /// Tells this list of seeds from any other.
    pub digest: String,
}

impl SeedSurvey {
    pub fn take(settings: &Settings) -> Result<Self, Mistakes> {
        let (mut first, mut count, mut bad_lines, mut mistakes) =
            (None::<Url>, 0u64, 0, Vec::new());
        let mut hasher = Sha256::new();
        let read = settings.for_each_seed(|seed| {
            match seed {
                Ok(seed) => {
                    hasher.update(seed.url.as_str());
                    first.get_or_insert(seed.url);
                    count += 1;
                }
                Err(bad_line) => {
                    bad_lines += 1;
                    mistakes.extend(
                        (mistakes.len() < MAX_BAD_LINES_IN_REFUSAL).then(|| bad_line.to_string()),
                    );
                }
            }
            io::Result::Ok(())
        });
        read.map_err(|error| Mistakes(vec![error.to_string()]))?;
        let Some(first) = first else {
            mistakes.push(match &settings.seed_file {
                Some(file) => format!("{}: there is no URL in this file", file.display()),
                None => "there is nothing to crawl. Give a URL, a `--seed-file`, or `seeds` in a `--config`.".into(),
            });
            return Err(Mistakes(mistakes));
        };
        let (name, slug) = match settings.name.as_deref().filter(|name| !name.is_empty()) {
            Some(name) => (name.to_owned(), slug(name)),
            None => {
                let more = if count > 1 { format!(" (+{count})") } else { String::new() };
                (format!("{first}{more}"), slug(&first[Position::BeforeHost..Position::AfterPath]))
            }
        };
        Ok(Self { name, slug, bad_lines, digest: hex::encode(&hasher.finalize()[..8]) })
    }
}

/// A name as it can stand in a file name on any system.
fn slug(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_alphanumeric() && c != '.' && c != '_')
        .filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("-");
    let slug = joined[..joined.floor_char_boundary(MAX_SLUG_CHARS)].trim_matches(['.', '-']);
    if slug.is_empty() { "crawl".to_owned() } else { slug.to_owned() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::property_config())]

        #[test]
        fn a_slug_is_one_visible_file_name(name in "[ -~é日\n]{0,90}") {
            let slug = slug(&name);
            prop_assert!(!slug.is_empty() && slug.len() <= MAX_SLUG_CHARS);
            prop_assert!(!slug.starts_with(['.', '-']) && !slug.contains(['/', '\\', ':', ' ', '\n']));
        }
    }
}
