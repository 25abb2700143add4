//! Tells a file's format from its content, by asking each format in turn.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::database::{self, Database};
use crate::protobuf::wire::Message;
use crate::{Error, FileType, Folder, Format, input, unread};

const HEAD_BYTES: u64 = 64 << 10;

/// How a format knows its files. The surer ways are tried first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The file starts with bytes that no other format has.
    Signature,
    /// The file has the fields of this format.
    Structure,
    /// The file is text that could be this format.
    Resemblance,
}

/// A file of unknown format. What several formats ask of it is read only once.
pub struct Candidate<'a> {
    pub path: &'a Path,
    pub size: u64,
    /// The file's first 64 KiB.
    pub head: Vec<u8>,
    /// The first 64 KiB of what it holds, which differ from those if it is gzipped.
    pub content: Vec<u8>,
    lossy_head: String,
    database: OnceCell<Result<Database, Error>>,
    message: OnceCell<Result<Vec<u8>, Error>>,
}

/// `None` is a format that we do not know. A folder goes by the names of the files in it.
pub fn recognise(path: &Path) -> Result<Option<FileType>, Error> {
    if path.is_dir() {
        return recognise_folder(path);
    }
    let candidate = Candidate::open(path)?;
    if candidate.trimmed_head().is_empty() && candidate.size <= HEAD_BYTES {
        return Err(Error::Empty);
    }
    let mut unread = Some(&candidate);
    for format in Format::surest_first() {
        // A file that we know and do not read may well resemble one that we do.
        if format.spec().certainty == Certainty::Resemblance
            && let Some(candidate) = unread.take()
        {
            unread::refuse(candidate)?;
        }
        if let Some(file_type) = (format.spec().recognise)(&candidate)? {
            return Ok(Some(file_type));
        }
    }
    Ok(None)
}

fn recognise_folder(path: &Path) -> Result<Option<FileType>, Error> {
    let files = input::files_under(path)?;
    for folder in Folder::all() {
        if files.iter().any(|file| (folder.is_member)(file)) {
            return Ok(Some(folder.file_type));
        }
    }
    Ok(None)
}

impl<'a> Candidate<'a> {
    fn open(path: &'a Path) -> Result<Self, Error> {
        let metadata = path.metadata()?;
        // Opening a pipe would wait for a writer.
        if !metadata.is_file() {
            return Err(Error::Io("not a regular file".into()));
        }
        let mut head = Vec::new();
        File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
        let mut content = Vec::new();
        input::unpacked(path)?.take(HEAD_BYTES).read_to_end(&mut content)?;
        Ok(Self {
            path,
            size: metadata.len(),
            lossy_head: encoding_rs::UTF_8.decode(&content).0.into_owned(),
            content,
            head,
            database: OnceCell::new(),
            message: OnceCell::new(),
        })
    }

    /// Whether the file starts with these bytes, or was cut off within them.
    pub fn has_signature(&self, signature: &[u8]) -> bool {
        self.head.starts_with(signature) || signature.starts_with(&self.head)
    }

    /// The start of the file without leading white space, unless the file is binary.
    pub fn text(&self) -> Option<&str> {
        if self.is_binary() { None } else { Some(self.trimmed_head()) }
    }

    /// Whether it is a JSON object that has this key near its start.
    pub fn has_json_key(&self, key: &str) -> bool {
        self.text().is_some_and(|text| text.starts_with('{') && text.contains(&format!("\"{key}\"")))
    }

    /// The file as a SQLite database, if it is one.
    pub fn database(&self) -> Result<Option<&Database>, Error> {
        if !self.has_signature(database::MAGIC) {
            return Ok(None);
        }
        match self.database.get_or_init(|| Database::open(self.path)) {
            Ok(database) => Ok(Some(database)),
            Err(error) => Err(error.clone()),
        }
    }

    /// The whole file, decompressed, if it could be a protobuf message.
    pub fn message(&self) -> Result<Option<Message<'_>>, Error> {
        if !self.is_binary() || self.has_signature(database::MAGIC) {
            return Ok(None);
        }
        match self.message.get_or_init(|| input::message(File::open(self.path)?)) {
            Ok(bytes) => Ok(Some(Message(bytes))),
            // A large file that starts with no field of pprof's or OTLP's is not held to their limit.
            Err(Error::TooLarge(_)) if !matches!(self.content.first(), Some(0x0a | 0x12 | 0x48)) => Ok(None),
            Err(error) if self.head.starts_with(input::GZIP_MAGIC) => Err(error.clone()),
            Err(_) => Ok(None),
        }
    }

    fn is_binary(&self) -> bool {
        self.lossy_head.bytes().any(|byte| byte < b'\t')
    }

    fn trimmed_head(&self) -> &str {
        self.lossy_head.trim_start_matches('\u{feff}').trim_start()
    }
}
