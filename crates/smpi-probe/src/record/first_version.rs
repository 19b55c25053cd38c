//! Migrates a record of the first version, which had no scan and did not know whose a stack was.

use std::path::Path;

use smpi_report::growth::{POINTS, Series};

use super::{CUT, DAMAGED, Module, Record, Stack, bytes_of, floors_of, path_of, text_of};
use crate::layout::{Counted, Header, LAYER_NAMES, Layer, Level, Match, Tally, Words};

pub(super) const MAGIC: u64 = u64::from_le_bytes(*b"SMPIREC1");
const HEADER_WORDS: usize = 12;
const CALL_WORDS: usize = 6;
const BUILD_ID_WORDS: usize = 4;
const LARGEST_BYTES: u64 = 256 << 20;

/// libc's functions whose result the caller must free. Names may also have underscores in front.
const HANDING_OVER: &[&str] =
    &["strdup", "strndup", "wcsdup", "getdelim", "getline", "asprintf", "asprintf_chk", "realpath"];

pub(super) fn parse(words: &[u64]) -> Result<Record, String> {
    let &[_, used, error, rank, size, phase, exited, libc_released, steps, ending, ending_code, ending_stack] =
        words.first_chunk().ok_or(CUT)?;
    let mut record = Record::new(Header {
        largest_bytes: LARGEST_BYTES,
        error,
        rank,
        size,
        phase: one(phase).ok_or(DAMAGED)?,
        is_scanned: exited,
        steps,
        ending: one(ending).ok_or(DAMAGED)?,
        ending_code,
        ending_stack,
        asked: 0,
        ..one(0).ok_or(DAMAGED)?
    })?;
    record.first_version = Some(libc_released != 0);
    let words = words.get(..used as usize).ok_or(CUT)?;
    let mut offset = HEADER_WORDS;
    while offset != words.len() {
        let first = *words.get(offset).ok_or(DAMAGED)?;
        let end = offset + (first >> 8) as usize;
        add_entry(&mut record, first & 0xff, offset as u64, words.get(offset + 1..end).ok_or(DAMAGED)?)
            .ok_or(DAMAGED)?;
        offset = end;
    }
    Ok(record)
}

/// Whether a block was the program's to free. `entry` is the function of libc or the C++ library that it called.
pub(crate) fn is_programs_block(layers: &[Layer], entry: &str, is_libc_released: bool) -> bool {
    let Some(&owner) = layers.iter().find(|layer| !matches!(layer, Layer::Libc | Layer::CppRuntime)) else {
        return false;
    };
    let is_called_by_mpi = layers
        .iter()
        .any(|layer| matches!(layer, Layer::Mpi | Layer::MpiBinding | Layer::Loader | Layer::Interpreter));
    let entry = entry.trim_start_matches('_');
    let is_kept_for_good = entry.contains("sync_with_stdio")
        || entry.contains("locale") && layers.contains(&Layer::CppRuntime)
        || entry.starts_with("strerror")
        || entry == "strsignal";
    let is_libcs = layers[0] == Layer::Libc
        && (entry.starts_with("pthread_") || !is_libc_released && !HANDING_OVER.contains(&entry));
    (owner == Layer::Executable || owner == Layer::Library && !is_called_by_mpi)
        && !is_kept_for_good
        && !is_libcs
}

fn layer_by_name(path: &Path, otherwise: Layer) -> Layer {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let matches = |way: Match, text: &str| match (way, otherwise) {
        (Match::Executable, Layer::Executable) => {
            name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == text
        }
        (Match::Library, Layer::Library) => name.starts_with(text),
        (Match::Folder, Layer::Library) => path.to_string_lossy().contains(text),
        _ => false,
    };
    let known = LAYER_NAMES.iter().find(|(_, way, texts)| texts.iter().any(|text| matches(*way, text)));
    known.map_or(otherwise, |known| known.0)
}

/// A value whose first word is `word`, and whose others are 0.
fn one<T: Words>(word: u64) -> Option<T> {
    T::take(&mut &[word][..])
}

fn add_entry(record: &mut Record, sort: u64, number: u64, body: &[u64]) -> Option<()> {
    match sort {
        1 => {
            let (&[sort, id_bytes], rest) = body.split_first_chunk()?;
            let (id, path) = rest.split_at_checked(BUILD_ID_WORDS)?;
            let (id, path) = (bytes_of(id).take(id_bytes as usize).collect(), path_of(bytes_of(path)));
            let layer =
                layer_by_name(&path, *[Layer::Library, Layer::Executable, Layer::Script].get(sort as usize)?);
            record.modules.push(Module { path, id, layer });
        }
        2 => drop(record.stacks.insert(
            number,
            Stack { first_step: 0, last_step: 0, key: 0, addresses: record.addresses_of(body)? },
        )),
        3 => add_tally(record, number, body)?,
        _ => return None,
    }
    Some(())
}

fn add_tally(record: &mut Record, number: u64, body: &[u64]) -> Option<()> {
    let (&[counted, kind, stack, related_stack, live, bytes], rest) = body.split_first_chunk()?;
    let (call, rest) = rest.split_at_checked(CALL_WORDS)?;
    let (&[since, shift], floors) = rest.split_first_chunk()?;
    let series = Series::from_parts(since, shift, floors_of(floors.get(..POINTS / 2)?))?;
    let counted = *[Counted::Blocks, Counted::Handles, Counted::DoubleFrees, Counted::UsesAfterFree]
        .get(counted as usize)?;
    let objects = Level { value: live, since, series: number };
    let bytes = Level { value: bytes, since, series: 0 };
    let mut tally = Tally { counted, kind: one(kind)?, stack, call: number, objects, bytes, ..one(0)? };
    tally.climb.peak = series.peak().max(live);
    tally.climb.rises = record.header.steps;
    tally.fate.lost = live;
    record.series.insert(number, series);
    record.texts.insert(number, text_of(call));
    if matches!(counted, Counted::DoubleFrees | Counted::UsesAfterFree) {
        // The misuse named a stack, where it now names the tally of that stack.
        let creator =
            record.tallies.iter().find(|(_, it)| it.counted == Counted::Handles && it.stack == related_stack);
        tally.created = creator.map_or(0, |creator| creator.0);
    } else {
        tally.confused_with = related_stack;
    }
    // An MPI builds some of its calls from others.
    let innermost = record.stack(stack).addresses.first().map(|address| record.modules[address.module].layer);
    if innermost != Some(Layer::Mpi) {
        record.tallies.push((number, tally));
    }
    Some(())
}
