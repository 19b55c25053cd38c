//! Index files: one trace path a line.

use std::path::{Path, is_separator};

use super::fields::Fields;
use super::lines::Lines;
use super::storage::{Loader, Names, Storage};
use super::{MAX_RANKS, table};
use crate::input::InputError;

const MAX_PATH_BYTES: usize = 4096;

/// If the one file of `storage` is an index, puts its entries in its place.
pub(super) fn follow(storage: &mut Storage) -> Result<(), InputError> {
    let (mut loader, mut lines) = (Loader::new(storage, 1), Lines::whole_file());
    let mut names = Names::default();
    let mut folder = None;
    while let Some(line) = lines.next(&mut loader, 0)? {
        let entry = without_comment(line).trim_ascii();
        if entry.is_empty() {
            continue;
        }
        if names.count() == 0 && is_trace_line(line) {
            return Ok(());
        }
        if let Err(cause) = add_entry(storage, &mut names, &mut folder, entry) {
            return Err(storage.error(0, lines.number, cause));
        }
    }
    if names.count() == 0 {
        return Err(storage.empty_error(0));
    }
    storage.names = names;
    Ok(())
}

fn add_entry<'a>(
    storage: &'a Storage,
    names: &mut Names,
    folder: &mut Option<&'a str>,
    entry: &[u8],
) -> Result<(), String> {
    if names.count() == MAX_RANKS {
        return Err(format!("the index is past the limit of {MAX_RANKS} ranks"));
    }
    let entry =
        str::from_utf8(entry).ok().filter(|entry| entry.len() <= MAX_PATH_BYTES && !entry.contains('\0'));
    let entry =
        entry.ok_or("the line is neither a trace line nor a path; the file must be plain UTF-8 text")?;
    // One folder serves all entries, so that a missing file is never taken from another run.
    let folder = match *folder {
        _ if Path::new(entry).is_absolute() => "",
        Some(folder) => folder,
        None => *folder.insert(folder_holding(storage, entry)?),
    };
    names.push(folder, entry);
    Ok(())
}

/// The prefix under which `entry` can be read: none, or the index's folder.
fn folder_holding<'a>(storage: &'a Storage, entry: &str) -> Result<&'a str, String> {
    let index_folder = storage.name(0).trim_end_matches(|character| !is_separator(character));
    let Err(error) = storage.read_path(entry, 0, &mut [0]) else { return Ok("") };
    let beside_index = format!("{index_folder}{entry}");
    let shown = entry.escape_debug();
    match storage.read_path(&beside_index, 0, &mut [0]) {
        Ok(_) => Ok(index_folder),
        Err(_) if index_folder.is_empty() => Err(format!("cannot read the trace `{shown}`: {error}")),
        Err(second) => Err(format!(
            "cannot read the trace `{shown}` from the working folder ({error}) or from `{index_folder}` ({second})"
        )),
    }
}

/// A `#` inside a word belongs to the path.
fn without_comment(line: &[u8]) -> &[u8] {
    let starts_word = |&at: &usize| at == 0 || line[at - 1].is_ascii_whitespace();
    &line[..memchr::memchr_iter(b'#', line).find(starts_word).unwrap_or(line.len())]
}

/// True even if the rank or the action is mistyped, so that the message is about that.
fn is_trace_line(line: &[u8]) -> bool {
    let mut fields = Fields(line);
    let (Some(first), Some(second)) = (fields.next(), fields.next()) else { return false };
    let is_word = second.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    table::find(second).is_some() || (first.iter().all(u8::is_ascii_digit) && is_word)
}
