//! How much larger than its old figures a finding may be, since some of them waver from run to run.

use std::fmt;

use crate::{Amount, Check, Finding, Kind, counted};

/// A block that holds a path or a host's name may be this much longer on another machine.
const SPARE_BYTES_PER_BLOCK: u64 = 256;
/// A peak that depends on timing may be this much higher, beyond doubling.
const SPARE_LIVE: u64 = 8;

/// The figure that has risen.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::output) enum Excess {
    Count { new: u64, old: u64 },
    Bytes { new: u64, old: u64 },
    Live { new: u64, old: u64 },
}

/// Why `new`, the amount of `finding`, is larger than `old`.
pub(super) fn excess(finding: &Finding, new: Amount, old: Amount) -> Option<Excess> {
    let is_memory = matches!(finding.kind, Kind::Memory | Kind::Buffer);
    // A peak depends on timing, and what a library allocates on its version and its MPI.
    let may_waver = finding.check == Check::Growth || is_memory && finding.is_through_library();
    if new.count > if may_waver { with_jitter(old.count, 1) } else { old.count } {
        return Some(Excess::Count { new: new.count, old: old.count });
    }
    // Only the simulator knows the bytes behind a handle.
    let spare_bytes = SPARE_BYTES_PER_BLOCK.saturating_mul(old.count);
    if (is_memory || old.bytes > 0) && new.bytes > with_jitter(old.bytes, spare_bytes) {
        return Some(Excess::Bytes { new: new.bytes, old: old.bytes });
    }
    let starts_to_pile_up = new.piles_up && !old.piles_up && new.most_live > old.most_live;
    let soars = new.most_live >= old.most_live.max(old.count).saturating_mul(2).saturating_add(SPARE_LIVE);
    (starts_to_pile_up || soars).then_some(Excess::Live { new: new.most_live, old: old.most_live })
}

/// A quarter more than `old`, or `spare` more, but less than double.
fn with_jitter(old: u64, spare: u64) -> u64 {
    old.saturating_add((old / 4).max(spare).min(old.saturating_sub(1)))
}

/// Each figure of whichever has more.
pub(super) fn larger(a: Amount, b: Amount) -> Amount {
    Amount {
        count: a.count.max(b.count),
        bytes: a.bytes.max(b.bytes),
        most_live: a.most_live.max(b.most_live),
        piles_up: a.piles_up || b.piles_up,
    }
}

/// `old` with its sums scaled up to those of `new`, if no rank has more than one had before.
pub(super) fn for_more_ranks(old: Amount, new: Amount) -> Amount {
    if new.most_live > old.most_live || new.count <= old.count {
        return old;
    }
    Amount { count: new.count, bytes: old.bytes.div_ceil(old.count.max(1)).saturating_mul(new.count), ..old }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Excess::Count { new, old } => write!(f, "{new}, up from {old}"),
            Excess::Bytes { new, old } => write!(f, "{}, up from {old}", counted(new as usize, "byte")),
            Excess::Live { new, old } => write!(f, "they pile up to {new} on a rank, up from {old}"),
        }
    }
}
