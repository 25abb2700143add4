//! What schedulers and loggers put before and between the lines of a report.

use memchr::memchr;

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Takes off `[pod/NAME/CONTAINER] ` or a label such as `12: `, which tell who wrote a line, and a timestamp.
pub fn split_prefix(line: &[u8]) -> (&[u8], &[u8]) {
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
pub fn past_other_prefix(text: &[u8]) -> &[u8] {
    let start = memchr(b'"', text).and_then(|quote| text.get(quote.checked_sub(1)?..));
    start.filter(|start| start.starts_with(b"{\"schema\"")).unwrap_or(text)
}

fn first_word(text: &[u8], fits: impl Fn(&[u8]) -> bool) -> Option<(&[u8], &[u8])> {
    let (word, rest) = text.split_at(memchr(b' ', text)?);
    fits(word).then_some((word, rest.get(1..)?))
}

/// Progress on standard error can fall between the lines of a report.
pub fn looks_like_json(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    match line.strip_suffix(b",").unwrap_or(line) {
        [b'"' | b'{' | b'}' | b']' | b',', ..] | [b'['] | [b'[', b'"' | b'{' | b']', ..] => true,
        other => serde_json::from_slice::<serde::de::IgnoredAny>(other).is_ok(),
    }
}
