//! An action as a line of a time-independent trace, with every optional argument.

use std::fmt::{self, Display, Formatter};

use crate::trace::{Action, Collective, Counts, Elements, Peer, RequestKey, SendMode, Tag, TypeCode};

/// What follows the rank.
impl Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let prefix = |is_blocking: &bool| if *is_blocking { "" } else { "i" };
        match self {
            Action::Init => f.write_str("init"),
            Action::Finalize => f.write_str("finalize"),
            Action::Nothing => f.write_str("comm_size"),
            Action::Compute { flops } => write!(f, "compute {flops}"),
            Action::Sleep { seconds } => write!(f, "sleep {seconds}"),
            Action::Send { mode, blocking, peer, tag, count, datatype } => {
                let name = match mode {
                    SendMode::Standard => "send",
                    SendMode::Synchronous => "ssend",
                    SendMode::Buffered => "bsend",
                };
                write!(f, "{}{name} {peer} {tag} {count} {datatype}", prefix(blocking))
            }
            Action::Receive { blocking, peer, tag, count, datatype, .. } => {
                write!(
                    f,
                    "{}recv {peer} {tag} {} {datatype}",
                    prefix(blocking),
                    count.map_or(-1, |count| count as i64)
                )
            }
            Action::SendReceive {
                destination,
                send_count,
                send_type,
                source,
                receive_count,
                receive_type,
            } => {
                write!(
                    f,
                    "sendRecv {send_count} {destination} {receive_count} {source} {send_type} {receive_type}"
                )
            }
            Action::Wait(key) => write!(f, "wait{key}"),
            Action::Test(key) => write!(f, "test{key}"),
            Action::WaitAll { count: Some(count) } => write!(f, "waitall {count}"),
            Action::WaitAll { count: None } => f.write_str("waitall"),
            Action::WaitAny => f.write_str("waitany"),
            Action::TestAll => f.write_str("testall"),
            Action::TestAny => f.write_str("testany"),
            Action::TestSome => f.write_str("testsome"),
            Action::Collective { blocking, collective } => write!(f, "{}{collective}", prefix(blocking)),
        }
    }
}

impl Display for Collective {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut reduction =
            |name, Elements { count, datatype }, flops| write!(f, "{name} {count} {flops} {datatype}");
        match self {
            Collective::Allreduce { data, flops } => reduction("allreduce", *data, flops),
            Collective::Scan { data, flops } => reduction("scan", *data, flops),
            Collective::Exscan { data, flops } => reduction("exscan", *data, flops),
            Collective::Barrier => f.write_str("barrier"),
            Collective::Bcast { data, root } => write!(f, "bcast {} {root} {}", data.count, data.datatype),
            Collective::Reduce { data, flops, root } => {
                write!(f, "reduce {} {flops} {root} {}", data.count, data.datatype)
            }
            Collective::ReduceScatter { receive, flops } => {
                write!(f, "reducescatter {receive} {flops} {}", receive.datatype)
            }
            Collective::Gather { send, receive, root } => {
                write!(
                    f,
                    "gather {} {} {root} {} {}",
                    send.count, receive.count, send.datatype, receive.datatype
                )
            }
            Collective::Scatter { send, receive, root } => {
                write!(
                    f,
                    "scatter {} {} {root} {} {}",
                    send.count, receive.count, send.datatype, receive.datatype
                )
            }
            Collective::Allgather { send, receive } => {
                write!(f, "allgather {} {} {} {}", send.count, receive.count, send.datatype, receive.datatype)
            }
            Collective::Alltoall { send, receive } => {
                write!(f, "alltoall {} {} {} {}", send.count, receive.count, send.datatype, receive.datatype)
            }
            Collective::Gatherv { send, receive, root } => {
                write!(f, "gatherv {} {receive} {root} {} {}", send.count, send.datatype, receive.datatype)
            }
            Collective::Scatterv { send, receive, root } => {
                write!(f, "scatterv {send} {} {root} {} {}", receive.count, send.datatype, receive.datatype)
            }
            Collective::Allgatherv { send, receive } => {
                write!(f, "allgatherv {} {receive} {} {}", send.count, send.datatype, receive.datatype)
            }
            Collective::Alltoallv { send, receive } => {
                let [sent, received] = [send, receive].map(|side| side.counts.iter().sum::<u64>());
                write!(
                    f,
                    "alltoallv {sent} {send} {received} {receive} {} {}",
                    send.datatype, receive.datatype
                )
            }
        }
    }
}

/// The counts alone.
impl Display for Counts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let separator = |position| if position == 0 { "" } else { " " };
        self.counts
            .iter()
            .enumerate()
            .try_for_each(|(position, count)| write!(f, "{}{count}", separator(position)))
    }
}

/// Each field after a space.
impl Display for RequestKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            RequestKey::Message { source, destination, tag } => write!(f, " {source} {destination} {tag}"),
            RequestKey::Collective(tag) => write!(f, " 0 0 {}", *tag as i64),
            RequestKey::Newest => Ok(()),
        }
    }
}

impl Display for Peer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Peer::Rank(rank) => rank.fmt(f),
            Peer::Any => f.write_str("-555"),
            Peer::Null => f.write_str("-666"),
        }
    }
}

impl Display for Tag {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Tag::Exactly(tag) => tag.fmt(f),
            Tag::Any => f.write_str("-444"),
        }
    }
}

impl Display for TypeCode {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        (self.index() as i64 - 1).fmt(f)
    }
}
