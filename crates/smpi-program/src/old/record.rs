//! Reads the record that a rank process keeps of itself. `c/track/track.h` describes its layout and its C side.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use smpi_core::Kind;

use crate::old::growth::{POINTS, Series};

/// The C files that keep a record, by name. Compile them into a library with [`crate::old::cache`].
pub(crate) const C_SOURCES: [(&str, &str); 6] = [
    ("track.h", include_str!("../../c/track/track.h")),
    ("heap.c", include_str!("../../c/track/heap.c")),
    ("map.c", include_str!("../../c/track/map.c")),
    ("record.c", include_str!("../../c/track/record.c")),
    ("stacks.c", include_str!("../../c/track/stacks.c")),
    ("unwind.c", include_str!("../../c/track/unwind.c")),
];

const MAGIC: u64 = u64::from_le_bytes(*b"SMPIREC1");
const HEADER_WORDS: usize = 12;
const CALL_WORDS: usize = 6;
const BUILD_ID_WORDS: usize = 4;
const MODULE_SHIFT: u32 = 48;
const LARGEST_RECORD: u64 = 320 << 20;

/// One process's stacks and counts, as they stood when it was read.
#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) rank: u32,
    pub(crate) size: u32,
    pub(crate) phase: Phase,
    pub(crate) has_exited: bool,
    /// Whether libc has freed its own blocks, so that those it allocated and that remain are the program's.
    pub(crate) is_libc_released: bool,
    pub(crate) steps: u64,
    pub(crate) ending: Option<Ending>,
    pub(crate) ending_stack: u32,
    pub(crate) modules: Vec<Module>,
    pub(crate) tallies: Vec<Tally>,
    /// By number, ascending.
    stacks: Vec<(u32, Vec<Address>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Starting,
    Running,
    Finalizing,
    Finalized,
}

/// The first sign that a process was ending. One that is killed gives none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Exit { status: i32 },
    Abort { code: i32 },
    Crash { signal: i32 },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Module {
    pub(crate) path: PathBuf,
    pub(crate) build_id: Vec<u8>,
    pub(crate) sort: ModuleSort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ModuleSort {
    Library,
    Executable,
    /// An interpreter's source file, whose offsets are lines and whose build id is a function's name.
    Script,
}

/// A place inside a call instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// An index into [`Record::modules`].
    pub(crate) module: usize,
    pub(crate) offset: u64,
}

/// The live objects that one call has made from one stack.
#[derive(Clone, Debug)]
pub(crate) struct Tally {
    pub(crate) counted: Counted,
    pub(crate) kind: Kind,
    pub(crate) call: String,
    pub(crate) stack: u32,
    /// For a misuse, the stack that created the object. For handles, 0 or a stack that was given the same handle,
    /// when a free could not be told to be of one or the other.
    pub(crate) related_stack: u32,
    pub(crate) live: u64,
    pub(crate) bytes: u64,
    /// Up to the record's last step.
    pub(crate) series: Series,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counted {
    HeapBlocks,
    Handles,
    DoubleFrees,
    UsesAfterFree,
}

impl Record {
    /// Reads the file at `path`, whose process may still be running.
    pub(crate) fn read(path: &Path) -> io::Result<Record> {
        let with_path =
            |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        let metadata = fs::metadata(path).map_err(with_path)?;
        if !metadata.is_file() || metadata.len() > LARGEST_RECORD {
            return Err(with_path(io::Error::other("not a rank's record")));
        }
        Record::parse(&fs::read(path).map_err(with_path)?).map_err(|cause| with_path(io::Error::other(cause)))
    }

    /// The frames of the stack with this number, innermost first. None for a number that is not in the record.
    pub(crate) fn stack(&self, number: u32) -> &[Address] {
        self.stacks.binary_search_by_key(&number, |stack| stack.0).map_or(&[], |index| &self.stacks[index].1)
    }

    fn parse(bytes: &[u8]) -> Result<Record, String> {
        const CUT: &str = "the record is cut short";
        const DAMAGED: &str = "the record is damaged";
        let words: Vec<u64> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        if words.first().is_some_and(|&magic| magic != MAGIC) {
            return Err("not a rank's record, or one from another version of smpi".into());
        }
        let &[_, used, lost, rank, size, phase, exited, libc_released, steps, ending, code, ending_stack] =
            words.first_chunk().ok_or(CUT)?;
        if lost != 0 {
            let cause = io::Error::from_raw_os_error(lost as i32);
            return Err(format!("the rank could not record everything: {cause}"));
        }
        let words = words.get(..used as usize).ok_or(CUT)?;
        let phases = [Phase::Starting, Phase::Running, Phase::Finalizing, Phase::Finalized];
        let mut record = Record {
            rank: rank.try_into().map_err(|_| DAMAGED)?,
            size: size.try_into().map_err(|_| DAMAGED)?,
            phase: *phases.get(phase as usize).ok_or(DAMAGED)?,
            has_exited: exited != 0,
            is_libc_released: libc_released != 0,
            steps,
            ending: match (ending, code as i32) {
                (0, _) => None,
                (1, status) => Some(Ending::Exit { status }),
                (2, code) => Some(Ending::Abort { code }),
                (3, signal) => Some(Ending::Crash { signal }),
                _ => return Err(DAMAGED.into()),
            },
            ending_stack: ending_stack as u32,
            modules: Vec::new(),
            tallies: Vec::new(),
            stacks: Vec::new(),
        };
        let mut offset = HEADER_WORDS;
        while offset != words.len() {
            offset += record.add_entry(words, offset).ok_or(DAMAGED)?;
        }
        Ok(record)
    }

    /// Returns the entry's length.
    fn add_entry(&mut self, words: &[u64], offset: usize) -> Option<usize> {
        let head = *words.get(offset)?;
        let length = (head >> 8) as usize;
        let body = words.get(offset + 1..offset + length)?;
        match head & 0xff {
            1 => self.modules.push(module(body)?),
            2 => {
                let address = |&frame: &u64| {
                    let module = ((frame >> MODULE_SHIFT) as usize).checked_sub(1)?;
                    let offset = frame & ((1 << MODULE_SHIFT) - 1);
                    (module < self.modules.len()).then_some(Address { module, offset })
                };
                self.stacks.push((offset as u32, body.iter().map(address).collect::<Option<_>>()?));
            }
            3 => self.tallies.push(tally(body, self.steps)?),
            _ => return None,
        }
        Some(length)
    }
}

fn module(body: &[u64]) -> Option<Module> {
    let (&[sort, build_id_bytes], rest) = body.split_first_chunk()?;
    let (build_id, path) = rest.split_at_checked(BUILD_ID_WORDS)?;
    Some(Module {
        path: OsStr::from_bytes(&c_string(path)).into(),
        build_id: bytes_of(build_id).take(build_id_bytes as usize).collect(),
        sort: *[ModuleSort::Library, ModuleSort::Executable, ModuleSort::Script].get(sort as usize)?,
    })
}

fn tally(body: &[u64], steps: u64) -> Option<Tally> {
    let (&[counted, kind, stack, related_stack, live, bytes], rest) = body.split_first_chunk()?;
    let (call, rest) = rest.split_at_checked(CALL_WORDS)?;
    let (&[series_steps, series_shift], floors) = rest.split_first_chunk()?;
    let floors = floors.get(..POINTS / 2)?.iter().flat_map(|pair| [pair & u64::from(u32::MAX), pair >> 32]);
    let mut series = Series::from_parts(series_steps, series_shift, floors)?;
    series.hold(live, steps);
    let counts = [Counted::HeapBlocks, Counted::Handles, Counted::DoubleFrees, Counted::UsesAfterFree];
    Some(Tally {
        counted: *counts.get(counted as usize)?,
        kind: *Kind::ALL.get(kind as usize)?,
        call: String::from_utf8_lossy(&c_string(call)).into_owned(),
        stack: stack.try_into().ok()?,
        related_stack: related_stack.try_into().ok()?,
        live,
        bytes,
        series,
    })
}

fn bytes_of(words: &[u64]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_le_bytes())
}

fn c_string(words: &[u64]) -> Vec<u8> {
    bytes_of(words).take_while(|&byte| byte != 0).collect()
}
