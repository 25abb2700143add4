//! Text as terminals and Windows save it, made plain.

use std::io::{self, Read};

use memchr::{memchr, memmem};

type ByteOrder = fn([u8; 2]) -> u16;

/// Gives UTF-8 for a stream in UTF-8 or UTF-16, with or without a byte order mark. Invalid bytes pass through.
pub struct Utf8<R> {
    input: io::Chain<io::Cursor<Vec<u8>>, R>,
    unit: Option<ByteOrder>,
}

impl<R: Read> Utf8<R> {
    pub fn new(mut input: R) -> io::Result<Self> {
        let mut start = Vec::new();
        (&mut input).take(4).read_to_end(&mut start)?;
        let (mark, unit): (_, Option<ByteOrder>) = match start.as_slice() {
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd] | [0xfd, b'7', b'z', b'X'] | b"PK\x03\x04" => {
                return Err(io::Error::other(
                    "it is compressed: unpack it into a pipe, and give - for the file",
                ));
            }
            [0xef, 0xbb, 0xbf, ..] => (3, None),
            [0xff, 0xfe, ..] => (2, Some(u16::from_le_bytes)),
            [0xfe, 0xff, ..] => (2, Some(u16::from_be_bytes)),
            [1..=127, 0, 1..=127, 0] => (0, Some(u16::from_le_bytes)),
            [0, 1..=127, 0, 1..=127] => (0, Some(u16::from_be_bytes)),
            _ => (0, None),
        };
        Ok(Self { input: io::Cursor::new(start.split_off(mark)).chain(input), unit })
    }

    /// Appends the text of this many bytes, an even number, and says whether there may be more.
    pub fn read_into(&mut self, text: &mut Vec<u8>, bytes: usize) -> io::Result<bool> {
        let mut part = (&mut self.input).take(bytes as u64);
        let Some(unit) = self.unit else { return Ok(part.read_to_end(text)? == bytes) };
        let mut raw = Vec::new();
        part.read_to_end(&mut raw)?;
        let characters = char::decode_utf16(raw.as_chunks().0.iter().copied().map(unit));
        text.extend(characters.map(|character| character.unwrap_or('\u{fffd}')).collect::<String>().bytes());
        Ok(raw.len() == bytes)
    }
}

/// Takes out sequences such as `ESC [ 31 m`, also as JSON spells them, and makes a no-break space a plain one.
pub fn tidy(text: &mut Vec<u8>) {
    const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();
    if memmem::find(text, NO_BREAK_SPACE).is_some() {
        text.dedup_by(|second, first| {
            let is_one = [*first, *second] == NO_BREAK_SPACE;
            *first = if is_one { b' ' } else { *first };
            is_one
        });
    }
    for lead in [&b"\x1b["[..], br"\u001b[", br"\u001B["] {
        if lead.first().and_then(|first| memchr(*first, text)).is_none() {
            continue;
        }
        let finder = memmem::Finder::new(lead);
        let (mut kept, mut read) = (0, 0);
        while let Some(start) = text.get(read..).and_then(|rest| finder.find(rest)).map(|at| read + at) {
            text.copy_within(read..start, kept);
            kept += start - read;
            read = start + lead.len();
            read += text.iter().skip(read).take_while(|byte| matches!(byte, b'0'..=b'?')).count();
            read += usize::from(text.get(read).is_some_and(u8::is_ascii_alphabetic));
        }
        text.drain(kept..read);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_go_and_line_ends_stay() {
        let mut text = b"a\x1b[1;31mb\\u001b[0mc\x1b[\nd\x1b[".to_vec();
        tidy(&mut text);
        assert_eq!(text, b"abc\nd");
    }
}
