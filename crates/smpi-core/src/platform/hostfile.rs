//! Hostfiles, in the forms that SimGrid, MPICH and Open MPI take.

use super::hosts::HostTable;
use super::name_index::NameIndex;
use super::{HostId, Platform, quantity};
use crate::input::{InputError, quoted};

const MAX_LINE_BYTES: usize = 4096;

pub(super) fn read(hosts: &HostTable, file: &str, text: &str) -> Result<Vec<HostId>, InputError> {
    let index = NameIndex::new(hosts);
    let mut entries = Vec::new();
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (line, number) in lines.zip(1..) {
        let at_line = |cause| InputError::new(file, Some(number), cause);
        let Some((host, slots)) = read_line(&index, line).map_err(at_line)? else { continue };
        if slots > Platform::MAX_HOSTS - entries.len() as u32 {
            return Err(at_line(format!(
                "the hostfile has more than the limit of {} entries",
                Platform::MAX_HOSTS
            )));
        }
        entries.resize(entries.len() + slots as usize, host);
    }
    if entries.is_empty() {
        return Err(InputError::new(file, None, "the hostfile has no entries"));
    }
    Ok(entries)
}

/// The host of a line and its number of entries, or nothing for a comment or a blank line.
fn read_line(index: &NameIndex, line: &str) -> Result<Option<(HostId, u32)>, String> {
    if line.len() > MAX_LINE_BYTES {
        return Err(format!("the line is longer than the limit of {MAX_LINE_BYTES} bytes"));
    }
    let line = line.split_once('#').map_or(line, |(before, _)| before).trim();
    if line.is_empty() {
        return Ok(None);
    }
    // The whole line first: it is the common case, and a name may hold a colon or a space.
    if let Some(host) = index.only_exact(line) {
        return Ok(Some((host, 1)));
    }
    let mut words = line.split(|character: char| character.is_whitespace() || character == '=');
    let first_word = words.next().unwrap_or(line);
    let mut words = words.filter(|word| !word.is_empty());
    let (name, mut slots) = match first_word.rsplit_once(':') {
        Some((name, "")) => (name, Some(quantity::whole(words.next().unwrap_or(""))?)),
        Some((name, count)) => (name, Some(quantity::whole(count)?)),
        None => (first_word, None),
    };
    let host = index.resolve(name)?;
    let mut max_slots = None;
    while let Some(word) = words.next() {
        let is = |key: &str| word.eq_ignore_ascii_case(key);
        let field = if is("slots") {
            &mut slots
        } else if is("max_slots") || is("max-slots") {
            &mut max_slots
        } else {
            return Err(format!("unexpected {}; a line is NAME, NAME:K or NAME slots=K", quoted(word)));
        };
        let count = words.next().ok_or_else(|| format!("{} has no value", quoted(word)))?;
        if field.replace(quantity::whole(count)?).is_some() {
            return Err("the number of slots is given twice".into());
        }
    }
    match (slots, max_slots) {
        (Some(slots), Some(most)) if slots > most => Err(format!("slots={slots} exceeds max_slots={most}")),
        _ => Ok(Some((host, slots.or(max_slots).unwrap_or(1)))),
    }
}
