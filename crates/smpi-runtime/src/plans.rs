//! The file of a job's arguments and buffers, in words of 32 bits. `read_calls` in `driver.c` reads it.

use std::fs;

use rustc_hash::FxHashMap;
use smpi_leakcheck::{PlannedCall, Side};
use tempfile::NamedTempFile;

use crate::catalogue::Call;
use crate::{Library, Result};

/// The driver's `enum passing`.
pub(crate) const PASSINGS: [&str; 3] = ["AS_BUFFER", "AS_NULL", "AS_IN_PLACE"];

pub(crate) struct Plans {
    pub(crate) file: NamedTempFile,
    offsets: FxHashMap<(String, String), u32>,
}

struct Words {
    all: Vec<u32>,
    /// Most buffers are the same on several ranks, or before and after.
    known: FxHashMap<Vec<u32>, u32>,
}

impl Plans {
    pub(crate) fn write(library: &Library, calls: impl Iterator<Item = Call>) -> Result<Plans> {
        let mut words = Words { all: vec![0], known: FxHashMap::default() };
        let mut offsets = FxHashMap::default();
        for call in calls {
            if let std::collections::hash_map::Entry::Vacant(entry) = offsets.entry(key(call)) {
                let by_rank = call.by_rank()?.into_iter().map(|calls| words.add_calls(calls)).collect();
                entry.insert(words.add(by_rank));
            }
        }
        let file = NamedTempFile::new_in(library.folder.path())?;
        fs::write(&file, Vec::from_iter(words.all.iter().flat_map(|word| word.to_ne_bytes())))?;
        Ok(Plans { file, offsets })
    }

    pub(crate) fn offset(&self, call: Call) -> u32 {
        self.offsets[&key(call)]
    }
}

fn key(call: Call) -> (String, String) {
    (call.sweep.name(), call.plan.name())
}

/// An index into [`PASSINGS`].
pub(crate) fn passing(side: &Side) -> usize {
    if side.is_in_place { 2 } else { usize::from(side.contents.words.is_none()) }
}

impl Words {
    /// Returns the offset, which is 0 for no words.
    fn add(&mut self, words: Vec<u32>) -> u32 {
        if words.is_empty() {
            return 0;
        }
        *self.known.entry(words).or_insert_with_key(|words| {
            self.all.extend(words);
            (self.all.len() - words.len()) as u32
        })
    }

    fn add_calls(&mut self, calls: Vec<PlannedCall>) -> u32 {
        let mut words = vec![calls.len() as u32];
        for call in calls {
            words.push(call.root as u32);
            for side in [call.send, call.receive] {
                let sizes = [
                    passing(&side),
                    side.contents.words.unwrap_or(0),
                    side.contents.start,
                    side.defined_words,
                ];
                words.extend(sizes.map(|size| size as u32));
                let narrow = |numbers: Vec<usize>| numbers.into_iter().map(|it| it as u32).collect();
                let it = side.contents;
                words.extend(
                    [narrow(it.counts), narrow(it.displacements), it.before, it.after].map(|it| self.add(it)),
                );
            }
        }
        self.add(words)
    }
}
