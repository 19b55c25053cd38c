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
    let mut base = None;
    while let Some(line) = lines.next(&mut loader, 0)? {
        let entry = without_comment(line).trim_ascii();
        if entry.is_empty() {
            continue;
        }
        if names.count() == 0 && is_trace_line(line) {
            return Ok(());
        }
        if let Err(cause) = add_entry(storage, &mut names, &mut base, entry) {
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
    base: &mut Option<Base<'a>>,
    entry: &[u8],
) -> Result<(), String> {
    if names.count() == MAX_RANKS {
        return Err(format!("the index is past the limit of {MAX_RANKS} ranks"));
    }
    let entry =
        str::from_utf8(entry).ok().filter(|entry| entry.len() <= MAX_PATH_BYTES && !entry.contains('\0'));
    let entry =
        entry.ok_or("the line is neither a trace line nor a path; the file must be plain UTF-8 text")?;
    // One base serves all entries, so that a missing file is never taken from another run.
    if base.is_none() && (names.count() == 0 || Path::new(entry).is_relative()) {
        *base = Base::holding(storage, entry)?;
    }
    let moved = base.as_ref().and_then(|base| Some((base.folder, entry.strip_prefix(&base.recorded_in)?)));
    let (folder, path) = moved.filter(|(_, path)| Path::new(path).is_relative()).unwrap_or(("", entry));
    names.push(folder, path);
    Ok(())
}

/// Where entries are read: `folder` takes the place of `recorded_in` at their start.
struct Base<'a> {
    recorded_in: String,
    folder: &'a str,
}

impl<'a> Base<'a> {
    /// The base under which `entry` can be read. An absolute entry that can be read as it is settles nothing.
    fn holding(storage: &'a Storage, entry: &str) -> Result<Option<Base<'a>>, String> {
        let index_folder = folder_of(storage.name(0));
        let is_relative = Path::new(entry).is_relative();
        let Err(error) = storage.read_path(entry, 0, &mut [0]) else {
            return Ok(is_relative.then(|| Base { recorded_in: String::new(), folder: "" }));
        };
        // A recorder puts the traces in `INDEX_files`, and names them from the folder in which it ran.
        let recorded_in = folder_of(entry).strip_suffix("_files/").map(folder_of);
        for recorded_in in is_relative.then_some("").into_iter().chain(recorded_in) {
            let beside_index = format!("{index_folder}{}", &entry[recorded_in.len()..]);
            if storage.read_path(&beside_index, 0, &mut [0]).is_ok() {
                return Ok(Some(Base { recorded_in: recorded_in.to_owned(), folder: index_folder }));
            }
        }
        let places = match is_relative && !index_folder.is_empty() {
            true => format!(" from the working folder or from `{index_folder}`"),
            false => String::new(),
        };
        Err(format!("cannot read the trace `{}`{places}: {error}", entry.escape_debug()))
    }
}

/// With its last separator, or empty.
fn folder_of(path: &str) -> &str {
    path.trim_end_matches(|character| !is_separator(character))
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
