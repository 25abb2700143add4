//! Walks a JSON document of any size. serde parses each record from a buffer, which is several times as fast as its own
//! streaming.

use std::io::Read;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Deserializer;

use crate::Error;
use crate::limits::{NESTING, RECORD};

const BLOCK_BYTES: usize = 1 << 20;

/// A place in a JSON document.
pub struct Json {
    input: Box<dyn Read>,
    buffer: Vec<u8>,
    /// These two are places in the buffer: the start of the last value, and the first byte that has not been read.
    last_value: usize,
    next: usize,
    /// The bytes of the document that came before the buffer.
    passed: u64,
    depth: usize,
}

impl Json {
    pub fn new(input: impl Read + 'static) -> Self {
        Self { input: Box::new(input), buffer: Vec::new(), last_value: 0, next: 0, passed: 0, depth: 0 }
    }

    /// The next byte that is not white space, or `None` at the end.
    pub fn peek(&mut self) -> Result<Option<u8>, Error> {
        loop {
            match self.buffer.get(self.next).copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.next += 1,
                Some(byte) => return Ok(Some(byte)),
                None if self.read_more()? => {}
                None => return Ok(None),
            }
        }
    }

    /// Reads the next value whole.
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        self.peek()?;
        let mut has_more = true;
        loop {
            let rest = self.buffer.get(self.next..).unwrap_or_default();
            let mut values = Deserializer::from_slice(rest).into_iter();
            match values.next() {
                // A number at the very end of the buffer may go on in the next block.
                Some(Ok(value)) if values.byte_offset() < rest.len() || !has_more => {
                    self.last_value = self.next;
                    self.next += values.byte_offset();
                    return Ok(value);
                }
                Some(Err(error)) if !error.is_eof() => {
                    let why = error.to_string();
                    return Err(self.malformed(why.split(" at line ").next().unwrap_or_default()));
                }
                _ if !has_more => return Err(ends_early()),
                _ => has_more = self.read_more()?,
            }
        }
    }

    /// Reads the value that [`Self::value`] has just given once more, as another type.
    pub fn value_again<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(self.buffer.get(self.last_value..self.next)?).ok()
    }

    /// `each` must read or skip the value of the key that it is given.
    pub fn fields(
        &mut self,
        mut each: impl FnMut(&mut Self, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.members(b'{', b'}', |json| {
            let key: String = json.value()?;
            json.expect(b':')?;
            each(json, &key)
        })
    }

    /// `each` must read or skip one item.
    pub fn items(&mut self, each: impl FnMut(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.members(b'[', b']', each)
    }

    /// Passes over the next value, however large.
    pub fn skip(&mut self) -> Result<(), Error> {
        match self.peek()? {
            Some(b'{') => self.fields(|json, _| json.skip()),
            Some(b'[') => self.items(Self::skip),
            _ => self.value::<IgnoredAny>().map(drop),
        }
    }

    /// Refuses anything after the document.
    pub fn end(&mut self) -> Result<(), Error> {
        match self.peek()? {
            Some(_) => Err(self.malformed("there is more after the end of the JSON")),
            None => Ok(()),
        }
    }

    /// Some tracers leave a comma after the last member.
    fn members(
        &mut self,
        open: u8,
        close: u8,
        mut each: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.expect(open)?;
        self.depth += 1;
        NESTING.check_count(self.depth)?;
        while self.peek()? != Some(close) {
            each(self)?;
            if self.peek()? != Some(close) {
                self.expect(b',')?;
            }
        }
        self.depth -= 1;
        self.expect(close)
    }

    fn expect(&mut self, byte: u8) -> Result<(), Error> {
        if self.peek()?.ok_or_else(ends_early)? != byte {
            return Err(self.malformed(&format!("expected {}", char::from(byte))));
        }
        self.next += 1;
        Ok(())
    }

    /// Says whether there was more. The buffer doubles, so that a long value is parsed only a few times.
    fn read_more(&mut self) -> Result<bool, Error> {
        self.passed += self.next as u64;
        self.buffer.drain(..self.next);
        self.next = 0;
        RECORD.check_bytes(self.buffer.len())?;
        let wanted = BLOCK_BYTES.max(self.buffer.len()).min(RECORD.most + 1 - self.buffer.len());
        Ok(self.input.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? > 0)
    }

    fn malformed(&self, why: &str) -> Error {
        let why: String = why.chars().take(200).collect();
        Error::Malformed(format!("near byte {}: {why}", self.passed + self.next as u64))
    }
}

fn ends_early() -> Error {
    Error::Truncated("the JSON ends early".into())
}

/// A whole number that may be written as a string, as protobuf's JSON does with 64 bits.
pub fn integer(value: &serde_json::Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    #[test]
    fn a_value_is_whole_wherever_a_block_ends() {
        for padding in BLOCK_BYTES - 24..BLOCK_BYTES {
            let text = format!("[{}-1234.5e2, {{\"a\": \"\\u00e9\"}}]", " ".repeat(padding));
            let mut values: Vec<serde_json::Value> = Vec::new();
            Json::new(Cursor::new(text)).items(|json| json.value().map(|value| values.push(value))).unwrap();
            assert_eq!(values, [serde_json::json!(-123_450.0), serde_json::json!({"a": "é"})]);
        }
    }

    #[test]
    fn endless_nesting_and_an_endless_string_meet_their_limits() {
        assert!(matches!(Json::new(std::io::repeat(b'[')).skip(), Err(Error::TooLarge(_))));
        let string = Cursor::new("\"").chain(std::io::repeat(b'a'));
        assert!(matches!(Json::new(string).skip(), Err(Error::TooLarge(_))));
    }
}
