//! Unusual traces, each with how its replay must end. However that is, the heap must be left clean.

use std::io::{self, Read};

use smpi_core::{Check, Dialect, Kind, Place, Sim, SimError, Trace, TraceFiles};
use smpi_leakcheck::{Case, Run};

#[derive(Clone, Copy)]
enum Ending {
    Clean,
    /// Clean, with these words in a note.
    Note(&'static str),
    /// At this line.
    Finding(u32, Check, Kind),
    /// With these words in the error.
    Refused(&'static str),
}

use Ending::*;

/// Lines are separated by `; `.
const TRACES: &[(&str, &str, Ending)] = &[
    ("tagless", "0 isend 1 8; 0 isend 1 8; 0 wait; 0 wait; 1 recv 0 8; 1 recv 0 8", Clean),
    ("short_and_long_types", "0 bcast 3 0 3; 0 bcast 3 0 27; 1 bcast 3 0 3; 1 bcast 3 0 27", Clean),
    (
        "waitany_took_another",
        "0 irecv 1 1 8; 0 irecv 1 2 8; 0 waitany; 0 wait 1 0 1; 1 send 0 1 8; 1 sleep 1; 1 send 0 2 8",
        Clean,
    ),
    (
        "tested_twice",
        "0 irecv 1 1 8; 0 sleep 1; 0 test 1 0 1; 0 test 1 0 1; 0 irecv 1 2 8; 0 waitany; 1 send 0 1 8; 1 send 0 2 8",
        Clean,
    ),
    (
        "short_waitall",
        "0 isend 1 0 8; 0 isend 1 0 8; 0 waitall 1; 1 recv 0 0 8; 1 recv 0 0 8",
        Note("more requests open than its count"),
    ),
    (
        "one_wait_too_few",
        "0 isend 1 0 8; 0 isend 1 0 8; 0 wait 0 1 0; 1 recv 0 0 8; 1 recv 0 0 8",
        Finding(2, Check::Leak, Kind::Request),
    ),
    ("truncated_to_self", "0 sendrecv 8 0 4 0 6 6", Finding(1, Check::Misuse, Kind::Message)),
    ("truncated_collective", "0 bcast 8; 1 bcast 4", Finding(2, Check::Misuse, Kind::Message)),
    ("malformed_later", "0 isend 1 0 8; 1 irecv 0 0 8; 0 sleep long", Refused("trace:3")),
    ("huge_send", "0 send 0 0 6e17 0", Refused("cannot replay")),
    ("huge_isend", "0 isend 0 0 6e17 0", Refused("cannot replay")),
    ("huge_sendrecv", "0 sendrecv 6e17 1 8 1 0 0; 1 init", Refused("cannot replay")),
    ("time_overflows", "0 ibarrier; 0 sleep 1e308; 0 sleep 1e308", Refused("overflows")),
];

pub(super) fn cases() -> impl Iterator<Item = Case> {
    TRACES.iter().map(|&(name, lines, ending)| {
        let dialect = if name == "tagless" { Dialect::Tagless } else { Dialect::Tagged };
        Case::new(format!("replay/ending/{name}"), move |_| {
            vec![run(lines, dialect, ending).in_snapshot(true)]
        })
    })
}

fn run(lines: &'static str, dialect: Dialect, ending: Ending) -> Run {
    Run::new("plain", move |sim: Sim, expect| {
        let trace = Trace::open(OneFile(lines.replace("; ", "\n")), "trace", dialect);
        let result = trace.map_err(SimError::from).and_then(|trace| sim.replay(&trace));
        match (ending, &result) {
            (Clean, _) | (Note(_), Err(_)) => {}
            (Note(words), Ok(outcome)) => {
                expect.that(outcome.notes.concat().contains(words), "the note is given")
            }
            (Finding(line, check, kind), _) => expect.finding_at(Place::new("trace", line), check, kind),
            (Refused(words), _) => {
                expect
                    .that(result.is_err_and(|error| error.to_string().contains(words)), "the error says why");
                // A refused replay has no outcome to give.
                return sim.replay(&Trace::from_text("trace", "0 init")?);
            }
        }
        result
    })
}

struct OneFile(String);

impl TraceFiles for OneFile {
    fn read_at(&self, _: &str, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.as_bytes().get(offset as usize..).unwrap_or_default().read(buffer)
    }
}
