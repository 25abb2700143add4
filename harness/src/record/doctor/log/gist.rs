//! Groups lines that differ only in their details, without keeping anything that may be a secret.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Gist;
use crate::text::is_secret_name;

const MOST_WORDS: usize = 10;
const LONGEST_WORD: usize = 14;
const MOST_COUNTED: usize = 1000;
const MOST_KEPT: usize = 3;

/// How many lines have had each gist.
#[derive(Default)]
pub struct Gists(BTreeMap<String, u64>);

impl Gists {
    pub fn add(&mut self, words: String) {
        if !words.is_empty() && (self.0.len() < MOST_COUNTED || self.0.contains_key(&words)) {
            *self.0.entry(words).or_default() += 1;
        }
    }

    pub fn commonest(self) -> Vec<Gist> {
        let mut gists: Vec<_> = self.0.into_iter().map(|(words, lines)| Gist { words, lines }).collect();
        gists.sort_by_key(|gist| Reverse(gist.lines));
        gists.truncate(MOST_KEPT);
        gists
    }
}

/// The first plain words of a message. They end where a colon or the name of a secret may bring in a value.
pub fn gist_of(after_level: &str) -> String {
    let message = match after_level.split_once("msg=").or(after_level.split_once("\"msg\":")) {
        Some((_, message)) => message,
        None => after_level.split_once(char::is_whitespace).unwrap_or_default().1,
    };
    let mut kept = Vec::new();
    for word in message.split([' ', '\t', ',']) {
        let plain = word.trim_start_matches('"').trim_end_matches(['"', '.', ':', '}', '\r']);
        if is_secret_name(plain) || ["bearer", "basic"].contains(&plain) || kept.len() == MOST_WORDS {
            break;
        }
        if (1..=LONGEST_WORD).contains(&plain.len()) && plain.bytes().all(|byte| byte.is_ascii_lowercase()) {
            kept.push(plain);
        }
        if !kept.is_empty() && word.trim_start_matches('"').contains([':', '=', '"']) {
            break;
        }
    }
    kept.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn details_and_secrets_are_left_out() {
        assert_eq!(gist_of("ing msg=\"cannot read /proc/12/maps of 12\" user=ann"), "cannot read of");
        assert_eq!(gist_of("0004] login failed: hunter"), "login failed");
        assert_eq!(gist_of("ing] wrong password hunter"), "wrong");
    }
}
