//! A JSON object that is being put together from lines.

use memchr::memmem;

/// Some hundred times the report of a node with eight GPUs.
pub const LARGEST: usize = 16 << 20;
/// `srun --label` breaks a line into pieces of about this length, and labels each.
const PIECE: usize = 1000;

#[derive(Default)]
pub struct Document {
    pub line: usize,
    pub text: Vec<u8>,
    pub depth: usize,
    in_string: bool,
    escaped: bool,
    pub in_pieces: bool,
}

impl Document {
    pub fn at(line: usize) -> Self {
        Self { line, ..Self::default() }
    }

    /// Once the object has ended, or is past all reason, gives the rest of the line.
    pub fn extend<'a>(&mut self, line: &'a [u8]) -> Option<&'a [u8]> {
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
    pub fn is_meant_as_report(&self) -> bool {
        let start = self.text.get(1..).unwrap_or_default().trim_ascii();
        let has = |key: &&str| memmem::find(&self.text, key.as_bytes()).is_some();
        b"\"schema\"".starts_with(start) || ["\"schema\"", "\"verdict\"", "\"checks\""].iter().any(has)
    }
}
