//! Input on which SimGrid aborts, crashes, hangs or says nothing. Each gets an error, a finding or the right time.

use libtest_mimic::Trial;

use crate::folder::{Folder, ONE_MESSAGE_SECONDS};
use crate::trial;

enum Wanted {
    /// Status 2, and a message that holds this.
    Refused(&'static str),
    Findings(&'static [&'static str]),
    Seconds(f64),
}

use Wanted::{Findings, Refused, Seconds};

const fn large_message_seconds(bytes: f64) -> f64 {
    1e-4 * 11.6436 + (bytes + 16.0) / (125e6 * 0.940694)
}

/// Merged traces for two ranks, in the file `t`, with `;` for a newline.
const TRACES: &[(&str, &str, Wanted)] = &[
    (
        "an unknown action",
        "0 init;0 sned 1 0 8",
        Refused("t:2: unknown action `sned`; the nearest is `send`"),
    ),
    ("another letter case", "0 Isend 1 0 1000;0 WAITALL;1 Recv 0 0 1000", Seconds(ONE_MESSAGE_SECONDS)),
    ("too few arguments", "0 send 1 1000", Refused("t:1: too few arguments: COUNT is missing")),
    ("a bare wait", "0 wait", Refused("`--dialect tagless`")),
    ("only a rank", "0 init;1", Refused("t:2: the line has a rank but no action")),
    ("flops that are no number", "0 compute abc", Refused("t:1: FLOPS must be a number")),
    ("a peer that is no number", "0 send x 0 10", Refused("t:1: DST must be a decimal integer")),
    ("a peer with a suffix", "0 send 1x 0y 1000", Refused("t:1: DST must be a decimal integer")),
    ("negative flops", "0 compute -5", Refused("t:1: FLOPS must be zero or more")),
    ("nan flops", "0 compute nan", Refused("t:1: FLOPS must be finite")),
    ("infinite flops", "0 compute inf", Refused("t:1: FLOPS must be finite")),
    ("a negative sleep", "0 sleep -5", Refused("t:1: SECONDS must be zero or more")),
    ("sleeps that overflow the clock", "0 sleep 1e308;0 sleep 1e308", Refused("t:2: the simulated time")),
    ("an unknown datatype", "0 send 1 0 8 99", Refused("t:1: unknown datatype code 99")),
    ("a comment for a datatype", "0 send 1 0 1000 # go;1 recv 0 0 1000", Seconds(ONE_MESSAGE_SECONDS)),
    ("no init and no last newline", "0 send 1 0 1000;1 recv 0 0 1000", Seconds(ONE_MESSAGE_SECONDS)),
    ("an empty trace", "", Refused("t: the file is empty")),
    ("a line of a rank too many", "0 init;5 init", Refused("t:2: rank 5 is out of range")),
    ("a rank with a leading zero", "0 init;00 init", Refused("t:2: a line must start with a rank")),
    ("a rank with a prefix", "0 init;p0 init", Refused("t:2: a line must start with a rank")),
    ("a send to a rank out of range", "0 send 2 0 8", Refused("t:1: DST 2 is out of range")),
    ("a send to a rank that has ended", "1 init;0 sleep 1;0 send 1 0 8", Findings(&["leak message t:3"])),
    ("a receive from a rank out of range", "0 recv 2 0 8", Refused("t:1: SRC 2 is out of range")),
    ("an unmatched receive", "0 init;0 recv 1 0 8", Findings(&["deadlock request t:2"])),
    (
        "mismatched collectives",
        "0 barrier;1 bcast 8",
        Findings(&["deadlock request t:1", "deadlock request t:2"]),
    ),
    ("a root out of range", "0 bcast 8 2", Refused("t:1: ROOT 2 is out of range")),
    ("a probe with no sender", "0 recv 1 0 -1", Findings(&["deadlock request t:1"])),
    (
        "two probes with no sender",
        "0 recv 1 0 -1;1 recv 0 0 -1",
        Findings(&["deadlock request t:1", "deadlock request t:2"]),
    ),
    (
        "a wait with a wrong key",
        "0 isend 1 0 8;0 wait 1 0 0;1 recv 0 0 8",
        Findings(&["misuse request t:2", "leak request t:1"]),
    ),
    ("a count past 32 bits", "0 send 1 0 3e9;1 recv 0 0 3e9", Seconds(large_message_seconds(3e9))),
    (
        "a message of 3 GiB that is not detached",
        "0 send 1 0 4e8 0;0 sleep 1;1 recv 0 0 4e8 0",
        Seconds(large_message_seconds(3.2e9) + 1.0),
    ),
    ("a negative send count", "0 send 1 0 -8", Refused("t:1: COUNT must be zero or more")),
    ("a truncated message", "0 send 1 0 9;1 recv 0 0 8", Findings(&["misuse message t:2"])),
];

/// Indexes for three ranks, beside a file `a` for rank 0 and a file `b` for rank 1.
const INDEXES: &[(&str, &str, &str)] = &[
    ("fewer index lines than ranks", "a\nb\n", "index: the index lists 2 files"),
    ("a missing first file", "lost\na\nb\n", "index:1: cannot read the trace `lost`"),
    ("a missing later file", "a\nb\nlost\n", "lost: cannot read the file"),
    ("files out of order", "b\na\na\n", "b:1: a line for rank 1 in the file of rank 0"),
    ("an empty index", "\n", "index: the file is empty"),
];

pub fn trials() -> Vec<Trial> {
    let traces = TRACES.iter().map(|(name, trace, wanted)| {
        trial(&format!("malformed::{name}"), move || {
            let ran = Folder::with(&[("t", &trace.replace(';', "\n"))])
                .run("-np 2 -platform platform.xml -replay t");
            match *wanted {
                Refused(message) => ran.assert_refused(message),
                Findings(findings) => assert!(ran.status == 1 && ran.findings() == findings, "{ran:?}"),
                Seconds(seconds) => ran.assert_clean_in(seconds),
            }
        })
    });
    let indexes = INDEXES.iter().map(|&(name, index, message)| {
        trial(&format!("malformed::{name}"), move || {
            let folder = Folder::with(&[("index", index), ("a", "0 init\n"), ("b", "1 init\n")]);
            folder.run("-np 3 -replay index").assert_refused(message);
        })
    });
    traces.chain(indexes).collect()
}
