//! Finds the reports in a file or a log: on one line or on many, behind prefixes, and among other lines.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use memchr::{memchr, memmem};
use serde::de::DeserializeOwned;

use super::parse::{Parsed, parse};
use super::{Stored, Unreadable};
use crate::text::decode;

/// Some hundred times the report of a node with eight GPUs.
const LARGEST: usize = 16 << 20;
/// A file of up to this size is first tried as one report.
const HEAD: usize = 1 << 20;
/// `srun --label` breaks a line into pieces of about this length, and labels each.
const PIECE: usize = 1000;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, PartialEq)]
pub enum Expect {
    /// To find none is an error.
    Reports,
    Anything,
}

/// Is given each report, and the line on which it begins unless it is all of its file.
pub type Sink<'a, R> = dyn FnMut(Option<usize>, Result<Stored<R>, Unreadable>) + 'a;

/// `head` is only a buffer, which many files can share.
pub fn read<R: DeserializeOwned>(
    mut input: impl Read,
    expect: Expect,
    head: &mut Vec<u8>,
    sink: &mut Sink<R>,
) {
    head.clear();
    if let Err(error) = input.by_ref().take(HEAD as u64).read_to_end(head) {
        return sink(None, Err(error.into()));
    }
    if head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff") {
        return match utf16(input, head) {
            Ok(text) => scan(text.as_bytes(), expect, sink),
            Err(why) if expect == Expect::Reports => sink(None, Err(why)),
            Err(_) => {}
        };
    }
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
    if head.len() < HEAD && text.trim_ascii_start().starts_with(b"{") {
        match parse(text) {
            Parsed::Report(report) => return sink(None, Ok(*report)),
            Parsed::Refused(why) => return sink(None, Err(why)),
            Parsed::Foreign | Parsed::Broken(_) => {}
        }
    }
    let is_binary = text.iter().take(16).any(|byte| *byte == 0);
    if expect == Expect::Reports || !is_binary {
        scan(text.chain(input), expect, sink);
    }
}

fn utf16(input: impl Read, head: &mut Vec<u8>) -> Result<String, Unreadable> {
    if input.take(4 * LARGEST as u64).read_to_end(head)? == 4 * LARGEST {
        return Err(Unreadable::TooLarge);
    }
    decode(head).map_err(Unreadable::Invalid)
}

fn scan<R: DeserializeOwned>(input: impl Read, expect: Expect, sink: &mut Sink<R>) {
    let mut input = BufReader::with_capacity(HEAD / 4, input);
    let mut scanner = Scanner { sink, expect, open: BTreeMap::new(), number: 0, found: false };
    let mut line = Vec::new();
    let stopped_by = loop {
        line.clear();
        match input.by_ref().take(LARGEST as u64).read_until(b'\n', &mut line) {
            Ok(0) => break None,
            Ok(LARGEST) => break Some(Unreadable::TooLarge),
            Ok(_) => scanner.line(&line),
            Err(error) => break Some(error.into()),
        }
    };
    std::mem::take(&mut scanner.open).values().for_each(|document| scanner.abandon(document));
    match stopped_by {
        Some(why) if scanner.found || expect == Expect::Reports => scanner.give(scanner.number + 1, Err(why)),
        None if !scanner.found && expect == Expect::Reports => sink(None, Err(Unreadable::NoReport)),
        _ => {}
    }
}

struct Scanner<'a, 'b, R> {
    sink: &'a mut Sink<'b, R>,
    expect: Expect,
    /// By the prefix of their lines, because the lines of several nodes are mixed.
    open: BTreeMap<Vec<u8>, Document>,
    number: usize,
    found: bool,
}

impl<R: DeserializeOwned> Scanner<'_, '_, R> {
    fn line(&mut self, line: &[u8]) {
        self.number += 1;
        let (writer, mut text) = split_prefix(line);
        if !self.open.contains_key(writer) {
            text = past_other_prefix(text);
        }
        let whole = text.trim_ascii_start().starts_with(b"{\"") && text.trim_ascii_end().ends_with(b"}");
        match whole.then(|| parse(text)) {
            Some(Parsed::Foreign) if !self.open.contains_key(writer) || text.starts_with(b"{") => return,
            Some(Parsed::Report(report)) => return self.give(self.number, Ok(*report)),
            Some(Parsed::Refused(why)) => return self.give(self.number, Err(why)),
            _ => {}
        }
        if let Some(document) = self.open.get_mut(writer) {
            let is_piece = document.in_pieces && !writer.is_empty();
            if is_piece || !text.starts_with(b"{") {
                if !is_piece && !looks_like_json(text) {
                    return;
                }
                let Some(rest) = document.extend(text) else { return };
                text = rest;
            }
            if let Some(document) = self.open.remove(writer) {
                self.close(&document);
            }
        } else if text == b"}" && self.expect == Expect::Reports {
            return self.give(self.number, Err(Unreadable::Headless));
        }
        // An indented brace may open one run of a qualification whose start is lost, and is never a report.
        while text.starts_with(b"{") {
            let mut document = Document { line: self.number, ..Document::default() };
            let Some(rest) = document.extend(text) else {
                self.open.insert(writer.into(), document);
                return;
            };
            self.close(&document);
            text = rest.trim_ascii_start();
        }
    }

    fn close(&mut self, document: &Document) {
        match parse(&document.text) {
            Parsed::Report(report) => self.give(document.line, Ok(*report)),
            Parsed::Refused(why) => self.give(document.line, Err(why)),
            Parsed::Broken(error) if document.depth == 0 && document.is_meant_as_report() => {
                self.give(document.line, Err(Unreadable::Invalid(error.to_string())));
            }
            Parsed::Broken(_) => self.abandon(document),
            Parsed::Foreign => {}
        }
    }

    fn abandon(&mut self, document: &Document) {
        if document.is_meant_as_report() {
            let why = if document.text.len() > LARGEST { Unreadable::TooLarge } else { Unreadable::CutShort };
            self.give(document.line, Err(why));
        }
    }

    fn give(&mut self, line: usize, found: Result<Stored<R>, Unreadable>) {
        self.found = true;
        (self.sink)(Some(line), found);
    }
}

/// A JSON object that is being put together from lines.
#[derive(Default)]
struct Document {
    line: usize,
    text: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
    in_pieces: bool,
}

impl Document {
    /// Once the object has ended, or is past all reason, gives the rest of the line.
    fn extend<'a>(&mut self, line: &'a [u8]) -> Option<&'a [u8]> {
        let end = line.iter().position(|byte| self.ends_with(*byte));
        let (taken, rest) = line.split_at(end.map_or(line.len(), |end| end + 1));
        self.text.extend_from_slice(taken);
        self.in_pieces = line.len() >= PIECE;
        (end.is_some() || self.text.len() > LARGEST).then_some(rest)
    }

    fn ends_with(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' => self.escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            b'{' if !self.in_string => self.depth += 1,
            b'}' if !self.in_string => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.depth == 0
    }

    /// It may have been cut before its first key ended, and other tools may have sorted its keys.
    fn is_meant_as_report(&self) -> bool {
        let start = self.text.get(1..).unwrap_or_default().trim_ascii();
        let has = |key: &&str| memmem::find(&self.text, key.as_bytes()).is_some();
        b"\"schema\"".starts_with(start) || ["\"schema\"", "\"verdict\"", "\"checks\""].iter().any(has)
    }
}

/// Takes off `[pod/NAME/CONTAINER] ` or a label such as `12: `, which tell who wrote a line, and a timestamp.
fn split_prefix(line: &[u8]) -> (&[u8], &[u8]) {
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let is_writer = |word: &[u8]| match word {
        [b'[', name @ .., b']'] | [name @ .., b':'] => {
            !name.is_empty() && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(byte))
        }
        _ => false,
    };
    let is_time = |word: &[u8]| {
        matches!(word, [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..]) && !word.contains(&b'"')
    };
    let (writer, text) = first_word(line.trim_ascii_start(), is_writer).unwrap_or((b"", line));
    // After a label of srun, a time can only be a piece of the report.
    let timed = first_word(text, is_time).filter(|_| !writer.ends_with(b":"));
    (writer, timed.map_or(text, |(_, text)| text))
}

/// A report on one line is found behind any prefix, such as the journal's, that is not itself a piece of JSON.
fn past_other_prefix(text: &[u8]) -> &[u8] {
    let start = memchr(b'"', text).and_then(|quote| text.get(quote.checked_sub(1)?..));
    start.filter(|start| start.starts_with(b"{\"schema\"")).unwrap_or(text)
}

fn first_word(text: &[u8], fits: impl Fn(&[u8]) -> bool) -> Option<(&[u8], &[u8])> {
    let (word, rest) = text.split_at(memchr(b' ', text)?);
    fits(word).then_some((word, rest.get(1..)?))
}

/// Progress on standard error can fall between the lines of a report.
fn looks_like_json(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    match line.strip_suffix(b",").unwrap_or(line) {
        [b'"' | b'{' | b'}' | b']' | b',', ..] | [b'['] | [b'[', b'"' | b'{' | b']', ..] => true,
        other => serde_json::from_slice::<serde::de::IgnoredAny>(other).is_ok(),
    }
}
