//! The tables that samples refer to. Each look-up is paid for, so a small message cannot expand without bound.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;

use crate::limits::{ENTRIES, EXPANDED};
use crate::wire::Message;
use crate::{Error, Frame};

/// Shared by the tables of one message.
#[derive(Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    /// Even an empty entry can become a frame.
    fn spend(&self, entry: Message) -> Result<(), Error> {
        self.0.set(self.0.get() + entry.0.len().max(size_of::<Frame>()));
        EXPANDED.bytes(self.0.get())
    }
}

pub struct Table<'a> {
    name: &'static str,
    entries: HashMap<u64, Message<'a>>,
    budget: &'a Budget,
}

pub enum Key {
    Position,
    /// The entry's own field 1.
    Id,
}

impl<'a> Table<'a> {
    pub fn read(
        name: &'static str,
        messages: impl Iterator<Item = Result<Message<'a>, Error>>,
        key: Key,
        budget: &'a Budget,
    ) -> Result<Self, Error> {
        let mut entries = HashMap::new();
        for (position, entry) in (0..).zip(messages) {
            let entry = entry?;
            let key = match key {
                Key::Position => position,
                Key::Id => entry.integer(1)?,
            };
            if entries.insert(key, entry).is_some() {
                return Err(Error::Malformed(format!("{name} {key} is defined twice")));
            }
            ENTRIES.count(entries.len())?;
        }
        Ok(Self { name, entries, budget })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn has(&self, key: u64) -> bool {
        self.entries.contains_key(&key)
    }

    /// Both formats use 0 for "none", whether or not the table holds a blank for it.
    pub fn get(&self, key: u64) -> Result<Message<'a>, Error> {
        let entry = match self.entries.get(&key) {
            Some(entry) => *entry,
            None if key == 0 => Message::default(),
            None => return Err(Error::Malformed(format!("{} {key} is used but not defined", self.name))),
        };
        self.budget.spend(entry)?;
        Ok(entry)
    }

    pub fn text(&self, key: u64) -> Result<Cow<'a, str>, Error> {
        Ok(String::from_utf8_lossy(self.get(key)?.0))
    }
}
