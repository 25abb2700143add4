//! Finds known phrases in a log of any size, in one pass and in fixed memory.

use std::io::{self, Read};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::{Log, Phrase, Sighting};
use crate::text::plain::{Utf8, tidy};

const BLOCK: usize = 256 << 10;
/// How far apart the two parts of a phrase may be, and how much of an endless line is read again with the next block.
const REACH: usize = 1024;

/// A line counts for one phrase only: the first in `phrases` that it has.
pub fn scan(input: impl Read, phrases: &[Phrase]) -> io::Result<Log> {
    let texts = phrases.iter().map(|phrase| phrase.text);
    let finder =
        AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(texts).map_err(io::Error::other)?;
    let mut scan = Scan { phrases, finder, seen: vec![None; phrases.len()], line: 1, best: None };
    let (mut input, mut block, mut ends_whole) = (Utf8::new(input)?, Vec::new(), true);
    loop {
        let more = input.read_into(&mut block, BLOCK)?;
        if memchr(b'\n', &block).is_none() {
            // The last one may be half of a CRLF.
            block.iter_mut().rev().skip(1).filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        let (end, again) = match memrchr(b'\n', &block) {
            _ if !more => (block.len(), block.len()),
            Some(newline) => (newline + 1, newline + 1),
            None => (block.len(), block.len().saturating_sub(REACH)),
        };
        let rest = block.get(again..).unwrap_or_default().to_vec();
        block.truncate(end);
        ends_whole = block.last().map_or(ends_whole, |last| *last == b'\n');
        tidy(&mut block);
        block.make_ascii_lowercase();
        scan.read(&block);
        if !more {
            scan.end_line();
            return Ok(Log {
                lines: scan.line - u64::from(ends_whole),
                sightings: scan.seen.into_iter().flatten().collect(),
            });
        }
        block.clear();
        block.extend(rest);
    }
}

struct Scan<'a> {
    phrases: &'a [Phrase],
    finder: AhoCorasick,
    seen: Vec<Option<Sighting>>,
    line: u64,
    /// The first phrase that this line has had so far.
    best: Option<usize>,
}

impl Scan<'_> {
    fn read(&mut self, text: &[u8]) {
        let (finder, mut counted) = (self.finder.clone(), 0);
        for found in finder.find_overlapping_iter(text) {
            self.pass_over(text.get(counted..found.end()).unwrap_or_default());
            counted = found.end();
            let index = found.pattern().as_usize();
            let has = |with: &str| memmem::find(line_around(text, found.end()), with.as_bytes()).is_some();
            if self.best.is_none_or(|best| index < best)
                && self.phrases.get(index).is_some_and(|phrase| phrase.with.is_none_or(has))
            {
                self.best = Some(index);
            }
        }
        self.pass_over(text.get(counted..).unwrap_or_default());
    }

    fn pass_over(&mut self, text: &[u8]) {
        let newlines = memchr_iter(b'\n', text).count() as u64;
        if newlines > 0 {
            self.end_line();
            self.line += newlines;
        }
    }

    fn end_line(&mut self) {
        let line = self.line;
        if let Some((seen, phrase)) =
            self.best.take().and_then(|best| self.seen.get_mut(best).zip(self.phrases.get(best)))
        {
            let sighting =
                seen.get_or_insert(Sighting { phrase: *phrase, lines: 0, first_line: line, last_line: line });
            (sighting.lines, sighting.last_line) = (sighting.lines + 1, line);
        }
    }
}

fn line_around(text: &[u8], at: usize) -> &[u8] {
    let (from, to) = (at.saturating_sub(REACH), text.len().min(at + REACH));
    let part = |from, to| text.get(from..to).unwrap_or_default();
    let start = memrchr(b'\n', part(from, at)).map_or(from, |newline| from + newline + 1);
    part(start, memchr(b'\n', part(at, to)).map_or(to, |newline| at + newline))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PHRASES: [Phrase; 2] =
        [Phrase { text: "expired", with: Some("license") }, Phrase { text: "forbidden", with: None }];

    fn found(text: &str) -> Vec<(&'static str, u64, u64)> {
        let log = scan(text.as_bytes(), &PHRASES).unwrap();
        log.sightings.iter().map(|seen| (seen.phrase.text, seen.lines, seen.first_line)).collect()
    }

    #[test]
    fn a_line_counts_for_its_first_phrase_only() {
        assert_eq!(
            found("license\nexpired\nForbidden: license expired\nforbidden"),
            [("expired", 1, 3), ("forbidden", 1, 4)]
        );
    }

    #[test]
    fn a_phrase_is_found_once_wherever_a_block_ends() {
        for (filler, line) in [("x", 1), ("\n", 0)] {
            for length in (BLOCK - 20..BLOCK + 8).step_by(3) {
                let text = format!("{}license expired{}", filler.repeat(length), "y".repeat(2000));
                assert_eq!(found(&text), [("expired", 1, if line == 1 { 1 } else { length as u64 + 1 })]);
            }
        }
    }
}
