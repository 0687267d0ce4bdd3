//! Links that do something, which matters once the crawler is logged in.

use std::sync::LazyLock;

use regex::Regex;
use url::{Position, Url};

use super::pattern;

const LOG_OUT: &str = r"(log|sign)[ _+-]?(out|off)|abmelden|ausloggen|d[ée]connex|cerrar[ _-]?sesi|uitloggen|wyloguj|выйти|ログアウト|退出登录";
const LOG_IN: &str = r"(log|sign)[ _+-]?(in|on)\b|anmelden|einloggen|se connecter|\bconnexion|iniciar[ _-]?sesi|inloggen|zaloguj|войти|ログイン|登录";

/// A verb as a whole path segment or parameter, so that an article about deleting things is still a page.
const ACTION: &str = r"(?x)
    [/?&=:](del|delete|destroy|remove|trash|cart/add|unsubscribe|deactivate|revoke|cancel|rollback|markpatrolled|watch|unwatch|add[_-]to[_-]cart)(\.\w+)?([/?&=]|$)
    | [?&](\w*nonce|\w*csrf\w*|authenticity_token|sesskey|token)=
    | \ (delete|remove|add\ to\ (cart|basket)|unsubscribe|löschen|supprimer|eliminar)$";

fn finds(regex: &Regex, url: &Url, text: &str) -> bool {
    const MAX_LABEL_CHARS: usize = 24;
    let target = percent_encoding::percent_decode_str(&url[Position::BeforePath..])
        .decode_utf8_lossy()
        .to_lowercase();
    regex.is_match(&target)
        || (text.chars().count() <= MAX_LABEL_CHARS
            && regex.is_match(&format!(" {}", text.to_lowercase())))
}

/// Whether a link with this anchor text looks as if it ends the session.
pub fn logs_out(url: &Url, text: &str) -> bool {
    static REGEX: LazyLock<Regex> = LazyLock::new(|| pattern(LOG_OUT));
    finds(&REGEX, url, text)
}

/// Whether it looks as if it leads to a login form.
pub fn logs_in(url: &Url, text: &str) -> bool {
    static REGEX: LazyLock<Regex> = LazyLock::new(|| pattern(LOG_IN));
    finds(&REGEX, url, text)
}

/// Whether following it may change something.
pub fn changes_something(url: &Url, text: &str) -> bool {
    static REGEX: LazyLock<Regex> = LazyLock::new(|| pattern(ACTION));
    logs_out(url, text) || finds(&REGEX, url, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn actions_are_told_from_articles_about_them() {
        let acts = |target: &str, text| {
            changes_something(&format!("https://a.org{target}").parse().unwrap(), text)
        };
        for (target, text) in [
            ("/w?title=Special:UserLogout", ""),
            ("/p/7/delete", ""),
            ("/p?action=trash", ""),
            ("/p?_wpnonce=1", ""),
            ("/x", "Sign out"),
            ("/x", "Delete"),
        ] {
            assert!(acts(target, text), "{target} {text}");
        }
        for (target, text) in [
            ("/how-to-delete-files", "How to delete files"),
            ("/watches", "Watches"),
            ("/login", "Log in"),
        ] {
            assert!(!acts(target, text), "{target} {text}");
        }
    }
}
