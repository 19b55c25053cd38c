//! Reads the record of one rank, whose layout is in `layout.rs`. A damaged one gives an error.

mod first_version;
mod outline;
mod pulse;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustc_hash::FxHashMap;
use smpi_report::Kind;
use smpi_report::growth::Series;

pub(crate) use self::first_version::is_programs_block;
pub use self::outline::{Outline, Start};
pub use self::pulse::Pulse;
use crate::layout::{self, Channel, Counted, Header, Hold, Layer, Level, Phase, Sort, Tally, Words};

const CUT: &str = "the record is cut short";
const DAMAGED: &str = "the record is damaged";

/// One process's stacks and counts, as they stood when it was read.
#[derive(Debug)]
pub struct Record {
    pub(crate) header: Header,
    pub(crate) modules: Vec<Module>,
    /// By number, in the order in which they were made.
    pub(crate) tallies: Vec<(u64, Tally)>,
    pub(crate) holds: Vec<Hold>,
    pub(crate) channels: Vec<Channel>,
    pub(crate) collectives: Vec<layout::Collective>,
    pub(crate) accesses: Vec<layout::Access>,
    pub(crate) windows: Vec<layout::Window>,
    pub(crate) teams: Vec<layout::Team>,
    pub(crate) signatures: FxHashMap<u64, Vec<layout::Run>>,
    /// In a record of the first version, whether libc had freed its own blocks.
    pub(crate) first_version: Option<bool>,
    start: Start,
    texts: FxHashMap<u64, String>,
    stacks: FxHashMap<u64, Stack>,
    series: FxHashMap<u64, Series>,
}

/// The first sign that a process was ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With this status.
    Exit(i32),
    /// `MPI_Abort`, with this code.
    Abort(i32),
    /// With this signal.
    Crash(i32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Module {
    pub(crate) path: PathBuf,
    /// A build id, or for a script the name of a function.
    pub(crate) id: Vec<u8>,
    pub(crate) layer: Layer,
}

#[derive(Debug, Default)]
pub(crate) struct Stack {
    pub(crate) first_step: u64,
    pub(crate) last_step: u64,
    pub(crate) key: u64,
    /// Innermost first.
    pub(crate) addresses: Vec<Address>,
}

/// A place inside a call instruction, or a line of a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// An index into [`Record::modules`].
    pub(crate) module: usize,
    pub(crate) offset: u64,
}

impl Record {
    /// Reads the file at `path`, whose process may still be running.
    pub fn read(path: &Path) -> io::Result<Record> {
        Record::read_sorts(path, Sort::ALL)
    }

    /// Reads a record from the bytes of its file.
    pub fn parse(bytes: &[u8]) -> Result<Record, String> {
        Record::parse_sorts(bytes, Sort::ALL)
    }

    /// Skips the entries that are of none of the `sorts`.
    fn read_sorts(path: &Path, sorts: &[Sort]) -> io::Result<Record> {
        let with_path =
            |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        let metadata = fs::metadata(path).map_err(with_path)?;
        if !metadata.is_file() || metadata.len() > layout::LARGEST_RECORD {
            return Err(with_path(io::Error::other("not a rank's record")));
        }
        let bytes = fs::read(path).map_err(with_path)?;
        Record::parse_sorts(&bytes, sorts).map_err(|cause| with_path(io::Error::other(cause)))
    }

    fn parse_sorts(bytes: &[u8], sorts: &[Sort]) -> Result<Record, String> {
        let words: Vec<u64> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let record = match *words.first().ok_or(CUT)? {
            layout::MAGIC => Record::parse_words(&words, sorts)?,
            first_version::MAGIC => first_version::parse(&words)?,
            _ => return Err("not a rank's record, or one from a newer smpi".into()),
        };
        let Header { rank, size, .. } = record.header;
        if rank.max(size) > i32::MAX as u64 { Err(DAMAGED.into()) } else { Ok(record) }
    }

    /// Its rank in `MPI_COMM_WORLD`.
    pub fn rank(&self) -> u32 {
        self.header.rank as u32
    }

    /// The size of that.
    pub fn size(&self) -> u32 {
        self.header.size as u32
    }

    /// How far it has come.
    pub fn phase(&self) -> Phase {
        self.header.phase
    }

    /// Whether it was last seen inside an MPI call.
    pub fn is_in_mpi(&self) -> bool {
        self.header.is_in_mpi != 0
    }

    /// How it was ending. A process that is killed, or still runs, gives no sign.
    pub fn ending(&self) -> Option<Ending> {
        let code = self.header.ending_code as i32;
        match self.header.ending {
            layout::Ending::None => None,
            layout::Ending::Exit => Some(Ending::Exit(code)),
            layout::Ending::Abort => Some(Ending::Abort(code)),
            layout::Ending::Crash => Some(Ending::Crash(code)),
        }
    }

    /// The number of the stack at which it was ending.
    pub fn ending_stack(&self) -> u32 {
        self.header.ending_stack as u32
    }

    /// How many handles of `kind` the program holds.
    pub fn live_handles(&self, kind: Kind) -> u64 {
        let tallies = self.tallies.iter().map(|(_, tally)| tally);
        let handles = tallies.filter(|tally| tally.counted == Counted::Handles && kind_of(tally) == kind);
        handles.fold(0, |sum, tally| sum.saturating_add(tally.objects.value))
    }

    pub(crate) fn is_asked(&self, what: layout::Asked) -> bool {
        self.header.asked >> what as u32 & 1 != 0
    }

    /// Empty for a number that is not in the record.
    pub(crate) fn stack(&self, number: u64) -> &Stack {
        static NONE: Stack = Stack { first_step: 0, last_step: 0, key: 0, addresses: Vec::new() };
        self.stacks.get(&number).unwrap_or(&NONE)
    }

    /// The numbers of the stacks that have ended steps both before `end` and after `start`.
    pub(crate) fn stepping_between(&self, start: u64, end: u64) -> impl Iterator<Item = u64> {
        let stacks = self.stacks.iter().filter(move |(_, it)| it.first_step < end && it.last_step > start);
        stacks.map(|(&number, _)| number)
    }

    pub(crate) fn is_unchecked(&self, what: layout::Unchecked) -> bool {
        self.header.unchecked >> what as u32 & 1 != 0
    }

    pub(crate) fn text(&self, number: u64) -> &str {
        self.texts.get(&number).map_or("", String::as_str)
    }

    pub(crate) fn tally(&self, number: u64) -> Option<&Tally> {
        Some(&self.tallies[self.tallies.binary_search_by_key(&number, |tally| tally.0).ok()?].1)
    }

    /// The series of `level` up to tick `now`, without its `shift` low bits.
    pub(crate) fn series(&self, level: Level, shift: u64, now: u64) -> Series {
        let mut series = self.series.get(&level.series).cloned().unwrap_or_default();
        series.hold(0, level.since);
        series.hold(level.value >> shift, now);
        series
    }

    fn new(header: Header) -> Result<Record, String> {
        if header.error != 0 {
            let cause = match io::Error::from_raw_os_error(header.error as i32) {
                error if error.kind() != io::ErrorKind::FileTooLarge => error.to_string(),
                _ => format!(
                    "its call stacks fill the {} MiB that a record may have, or a sixteenth of `ulimit -v`",
                    header.largest_bytes >> 20
                ),
            };
            return Err(format!("the rank could not record everything: {cause}"));
        }
        Ok(Record {
            header,
            modules: Vec::new(),
            tallies: Vec::new(),
            holds: Vec::new(),
            channels: Vec::new(),
            collectives: Vec::new(),
            accesses: Vec::new(),
            windows: Vec::new(),
            teams: Vec::new(),
            signatures: FxHashMap::default(),
            first_version: None,
            start: Start::default(),
            texts: FxHashMap::default(),
            stacks: FxHashMap::default(),
            series: FxHashMap::default(),
        })
    }

    fn parse_words(words: &[u64], sorts: &[Sort]) -> Result<Record, String> {
        let mut offset = *words.get(1).ok_or(CUT)? as usize;
        let mut record = Record::new(Header::take(&mut words.get(..offset).ok_or(CUT)?).ok_or(DAMAGED)?)?;
        let words = words.get(..record.header.used_words as usize).ok_or(CUT)?;
        if record.header.magic != layout::MAGIC {
            return Err(DAMAGED.into());
        }
        while offset != words.len() {
            offset += record.add_entry(words, offset, sorts).ok_or(DAMAGED)?;
        }
        Ok(record)
    }

    /// Returns the entry's length.
    fn add_entry(&mut self, words: &[u64], offset: usize, sorts: &[Sort]) -> Option<usize> {
        let first = *words.get(offset)?;
        let (length, number) = ((first >> 16) as usize, offset as u64 + 1);
        let (mut head, tail) =
            words.get(offset + 1..offset + length)?.split_at_checked((first >> 8 & 0xff) as usize)?;
        match Sort::take(&mut &[first & 0xff][..])? {
            sort if !sorts.contains(&sort) => {}
            Sort::Text => drop(self.texts.insert(number, text_of(tail))),
            Sort::Module => {
                let layout::Module { layer, id_bytes } = Words::take(&mut head)?;
                let id = bytes_of(tail).take(id_bytes as usize).collect();
                self.modules.push(Module {
                    path: path_of(bytes_of(tail).skip(id_bytes as usize)),
                    id,
                    layer,
                });
            }
            Sort::Stack => {
                let layout::Stack { first_step, last_step, key, .. } = Words::take(&mut head)?;
                self.stacks.insert(
                    number,
                    Stack { first_step, last_step, key, addresses: self.addresses_of(tail)? },
                );
            }
            Sort::Series => {
                let layout::Series { ticks, shift } = Words::take(&mut head)?;
                self.series.insert(number, Series::from_parts(ticks, shift, floors_of(tail))?);
            }
            Sort::Tally => self.tallies.push((number, Words::take(&mut head)?)),
            Sort::Fact => self.start.add(Words::take(&mut head)?, path_of(bytes_of(tail)).into()),
            Sort::Collective => self.collectives.push(Words::take(&mut head)?),
            Sort::Access => self.accesses.push(Words::take(&mut head)?),
            Sort::Window => self.windows.push(Words::take(&mut head)?),
            Sort::Team => self.teams.push(Words::take(&mut head)?),
            Sort::Signature => {
                let layout::Signature { runs, .. } = Words::take(&mut head)?;
                let each = tail.len().checked_div(runs as usize).filter(|&words| words > 0)?;
                self.signatures.insert(
                    number,
                    tail.chunks(each).map(|mut run| Words::take(&mut run)).collect::<Option<_>>()?,
                );
            }
            Sort::Hold => self.holds.push(Words::take(&mut head)?),
            Sort::Channel => self.channels.push(Words::take(&mut head)?),
        }
        Some(length)
    }

    fn addresses_of(&self, frames: &[u64]) -> Option<Vec<Address>> {
        let address = |&frame: &u64| {
            let module = ((frame >> layout::MODULE_SHIFT) as usize).checked_sub(1)?;
            let offset = frame & ((1 << layout::MODULE_SHIFT) - 1);
            (module < self.modules.len()).then_some(Address { module, offset })
        };
        // Collecting into an `Option` would not know the length.
        let mut addresses = Vec::with_capacity(frames.len());
        for frame in frames {
            addresses.push(address(frame)?);
        }
        Some(addresses)
    }
}

pub(crate) fn kind_of(tally: &Tally) -> Kind {
    Kind::ALL[tally.kind as usize]
}

fn floors_of(words: &[u64]) -> impl Iterator<Item = u64> {
    words.iter().flat_map(|pair| [pair & u64::from(u32::MAX), pair >> 32])
}

fn bytes_of(words: &[u64]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_le_bytes())
}

fn path_of(bytes: impl Iterator<Item = u8>) -> PathBuf {
    OsStr::from_bytes(&Vec::from_iter(bytes.take_while(|&byte| byte != 0))).into()
}

fn text_of(words: &[u64]) -> String {
    path_of(bytes_of(words)).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_numbered_as_in_reports() {
        for &kind in layout::Kind::ALL {
            assert_eq!(format!("{kind:?}"), format!("{:?}", Kind::ALL[kind as usize]));
        }
    }
}
