//! The error classes, codes and texts that a program adds.

use std::collections::BTreeMap;

use smpi_calls::constants as c;

use crate::caller::{INVALID_ARGUMENT, Result, Stop};
use crate::codes::{MOST_ADDED, describe};

#[derive(Default)]
pub(super) struct AddedCodes(BTreeMap<i32, Added>);

struct Added {
    /// A class has itself.
    class: i32,
    text: Option<String>,
}

impl AddedCodes {
    /// `MPI_LASTUSEDCODE`.
    pub(super) fn last(&self) -> i32 {
        self.0.last_key_value().map_or(c::ERR_LASTCODE, |(&code, _)| code)
    }

    pub(super) fn class_of(&self, code: i32) -> Result<i32> {
        self.0.get(&code).map(|added| added.class).or(describe(code).map(|_| code)).ok_or(INVALID_ARGUMENT)
    }

    pub(super) fn text_of(&self, code: i32) -> Result<String> {
        let added = self.0.get(&code).map(|added| added.text.clone().unwrap_or_default());
        added.or_else(|| describe(code)).ok_or(INVALID_ARGUMENT)
    }

    /// With no class, the new code is a class itself.
    pub(super) fn add(&mut self, class: Option<i32>) -> Result<i32> {
        let highest = c::ERR_LASTCODE + MOST_ADDED as i32;
        let mut candidates = (self.last() + 1..=highest).chain(c::ERR_LASTCODE + 1..=highest);
        let code = candidates.find(|code| !self.0.contains_key(code)).ok_or(Stop::Invalid(c::ERR_OTHER))?;
        self.0.insert(code, Added { class: class.unwrap_or(code), text: None });
        Ok(code)
    }

    pub(super) fn add_text(&mut self, code: i32, text: String) -> Result {
        self.0.get_mut(&code).map(|added| added.text = Some(text)).ok_or(INVALID_ARGUMENT)
    }

    /// It must have no codes left.
    pub(super) fn remove_class(&mut self, class: i32) -> Result {
        let members = self.0.iter().filter(|(_, added)| added.class == class).map(|(&code, _)| code);
        if members.eq([class]) { self.remove(class) } else { Err(INVALID_ARGUMENT) }
    }

    pub(super) fn remove_code(&mut self, code: i32) -> Result {
        if self.class_of(code)? == code { Err(INVALID_ARGUMENT) } else { self.remove(code) }
    }

    pub(super) fn remove_text(&mut self, code: i32) -> Result {
        self.0.get_mut(&code).and_then(|added| added.text.take()).map(drop).ok_or(INVALID_ARGUMENT)
    }

    /// Its text must have been removed.
    fn remove(&mut self, code: i32) -> Result {
        self.0.get(&code).filter(|added| added.text.is_none()).ok_or(INVALID_ARGUMENT)?;
        self.0.remove(&code);
        Ok(())
    }
}
