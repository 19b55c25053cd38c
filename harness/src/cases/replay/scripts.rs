//! For each action, the lines that one rank runs in one step, separated by `; `.

/// One rank's view of a point of the grid.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    pub(super) ranks: usize,
    pub(super) rank: usize,
    pub(super) count: u64,
    pub(super) root: usize,
    pub(super) datatype: u8,
}

/// Placeholders: `ME`, `LEFT` and `RIGHT` round a ring, `ROOT`, `COUNT`, `TYPE`, and `DATA` for `COUNT TYPE`.
/// `OTHER` and `NEXT` are `LEFT` and `RIGHT`, but null for a rank alone.
/// `ME+1`, `LEFT+1` and `RIGHT+1` count ranks from 1.
/// `EACH` is a count for each rank, `OWN` this rank's, and `PAIRS` a count for each pair with this rank.
const SCRIPTS: &[(&str, &str)] = &[
    ("init", "init double; isend RIGHT 1 COUNT; recv LEFT 1 COUNT; wait ME RIGHT 1"),
    ("finalize", "isend RIGHT 1 DATA; recv LEFT 1 DATA; waitall"),
    ("comm_size", "comm_size 4; barrier"),
    ("comm_split", "comm_split; barrier"),
    ("comm_dup", "comm_dup; barrier"),
    ("compute", "compute COUNT"),
    ("sleep", "sleep COUNTe-9"),
    ("location", "location a.c 1; compute COUNT"),
    ("send", "irecv LEFT 1 DATA; send RIGHT 1 DATA; send -666 1 DATA; wait LEFT ME 1"),
    ("ssend", "irecv LEFT 1 DATA; ssend RIGHT 1 DATA; wait LEFT ME 1"),
    ("bsend", "bsend RIGHT 1 DATA; recv LEFT 1 DATA"),
    ("isend", "isend RIGHT 1 DATA; isend -666 1 DATA; recv LEFT 1 DATA; wait ME -666 1; wait ME RIGHT 1"),
    ("issend", "issend RIGHT 1 DATA; recv LEFT 1 DATA; wait ME RIGHT 1"),
    ("ibsend", "ibsend RIGHT 1 DATA; wait ME RIGHT 1; recv LEFT 1 DATA"),
    ("start", "irecv OTHER 1 COUNT 6; start NEXT 1 COUNT; waitall 2"),
    (
        "recv",
        "isend RIGHT 1 DATA; isend RIGHT 2 DATA; recv LEFT 2 -1 TYPE; recv -555 -444 DATA; recv -666 1 DATA; waitall",
    ),
    (
        "irecv",
        "isend RIGHT 1 DATA; isend RIGHT 2 DATA; irecv LEFT 2 -1 TYPE; irecv -555 -444 DATA; wait -555 ME -444; waitall",
    ),
    ("sendrecv", "sendrecv COUNT RIGHT COUNT LEFT TYPE TYPE; sendrecv COUNT -666 COUNT -666 TYPE TYPE"),
    ("wait", "OPEN; wait ME RIGHT 1; wait LEFT ME 1; wait LEFT ME 1; wait ME RIGHT 1"),
    ("test", "OPEN; test LEFT ME 1; sleep 1; test ME RIGHT 1; wait ME RIGHT 1; wait LEFT ME 1; waitall"),
    ("waitall", "waitall; OPEN; waitall 4"),
    ("waitany", "OPEN; waitany; waitany; waitany; waitany; waitany"),
    ("testall", "OPEN; testall; sleep 1; testall; waitall"),
    ("testany", "OPEN; testany; sleep 1; testany; waitall"),
    ("testsome", "OPEN; testsome; sleep 1; testsome; waitall"),
];

/// Two receives and two sends, each pair with one key.
const OPEN: &str = "irecv LEFT 1 DATA; irecv LEFT 1 DATA; isend RIGHT 1 DATA; isend RIGHT 1 DATA";

/// The arguments of each collective, and the tag by which a `wait` names its non-blocking form.
const COLLECTIVES: &[(&str, &str, i32)] = &[
    ("barrier", "", -779),
    ("bcast", "COUNT ROOT TYPE", -3335),
    ("reduce", "COUNT 100 ROOT TYPE", -113),
    ("allreduce", "COUNT 100 TYPE", -4446),
    ("scan", "COUNT 100 TYPE", -889),
    ("exscan", "COUNT 100 TYPE", -889),
    ("reducescatter", "EACH 100 TYPE", -890),
    ("gather", "COUNT COUNT ROOT TYPE TYPE", -446),
    ("scatter", "COUNT COUNT ROOT TYPE TYPE", -224),
    ("allgather", "COUNT COUNT TYPE TYPE", -557),
    ("alltoall", "COUNT COUNT TYPE TYPE", -1113),
    ("gatherv", "OWN EACH ROOT TYPE TYPE", -2224),
    ("scatterv", "EACH OWN ROOT TYPE TYPE", -335),
    ("allgatherv", "OWN EACH TYPE TYPE", -668),
    ("alltoallv", "0 PAIRS 0 PAIRS TYPE TYPE", -1001),
];

/// The lines for `action`, with their placeholders.
pub(super) fn script(action: &str) -> Option<String> {
    let arguments = |name: &str| COLLECTIVES.iter().find(|(known, ..)| *known == name);
    if let Some((_, arguments, _)) = arguments(action) {
        return Some(format!("{action} {arguments}"));
    }
    if let Some((_, arguments, tag)) = action.strip_prefix('i').and_then(arguments) {
        return Some(format!("{action} {arguments}; {action} {arguments}; wait 0 0 {tag}; waitall"));
    }
    SCRIPTS.iter().find(|(known, _)| *known == action).map(|(_, lines)| lines.replace("OPEN", OPEN))
}

impl Shape {
    /// `script` with this rank's values.
    pub(super) fn fill(self, script: &str) -> String {
        let Shape { ranks, rank, count, root, datatype } = self;
        // Uneven, with some blocks empty.
        let share = |position: usize| count * ((position as u64 + 1) % 3) / 2;
        let list =
            |shift: usize| Vec::from_iter((0..ranks).map(|peer| share(peer + shift).to_string())).join(" ");
        let (left, right) = ((rank + ranks - 1) % ranks, (rank + 1) % ranks);
        let unless_alone = |peer: usize| if ranks == 1 { "-666".to_owned() } else { peer.to_string() };
        let values = [
            ("DATA", "COUNT TYPE".to_owned()),
            ("COUNT", count.to_string()),
            ("TYPE", datatype.to_string()),
            ("ROOT", root.to_string()),
            ("ME+1", (rank + 1).to_string()),
            ("LEFT+1", (left + 1).to_string()),
            ("RIGHT+1", (right + 1).to_string()),
            ("ME", rank.to_string()),
            ("LEFT", left.to_string()),
            ("RIGHT", right.to_string()),
            ("OTHER", unless_alone(left)),
            ("NEXT", unless_alone(right)),
            ("OWN", share(rank).to_string()),
            ("EACH", list(0)),
            ("PAIRS", list(rank)),
        ];
        values.iter().fold(script.to_owned(), |text, (placeholder, value)| text.replace(placeholder, value))
    }
}
