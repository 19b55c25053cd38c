//! Whether a rank is getting on, which the header of its record tells.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::layout::{Ending, Header, MAGIC, Phase, Words};

/// What a rank was doing when its record was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pulse {
    /// Anything but the others, a failure included.
    Other,
    /// It has stayed in one MPI call, and no other thread of the program has been at work.
    Blocked {
        /// Tells this call from the rank's others.
        turn: u64,
        /// For how long. It goes up as long as the rank is alive.
        seconds: u64,
    },
    /// It has finalized and exited with 0.
    Done,
}

impl Pulse {
    /// Of the record at `path`, of which it reads little.
    pub fn read(path: &Path) -> Pulse {
        let mut bytes = Vec::new();
        let _ = File::open(path)
            .and_then(|file| file.take(size_of::<Header>() as u64 * 2).read_to_end(&mut bytes));
        let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        let header = words.get(1).and_then(|&length| Header::take(&mut words.get(..length as usize)?));
        match header.filter(|header| header.magic == MAGIC) {
            Some(Header { phase: Phase::Finalized, ending: Ending::Exit, ending_code: 0, .. }) => Pulse::Done,
            Some(Header { blocked, ending: Ending::None, .. })
                if blocked.call != 0 && blocked.watched_turn == blocked.turn =>
            {
                Pulse::Blocked { turn: blocked.turn, seconds: blocked.seconds }
            }
            _ => Pulse::Other,
        }
    }
}
