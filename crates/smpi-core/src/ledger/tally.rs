//! Running counts of objects and references, by kind.

use crate::Kind;

/// What a run did with each kind of object. The same in debug and release builds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally([Counts; Kind::ALL.len()]);

/// The counts for one kind. Predefined objects are not created or freed, but their uses count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Objects created, each with its first reference.
    pub created: u64,
    /// Objects destroyed, each by the release of its last reference.
    pub freed: u64,
    /// Further references taken.
    pub uses: u64,
    /// References released that were not the last.
    pub unuses: u64,
    /// The most objects live at once, over all ranks.
    pub peak_live: u64,
}

impl Tally {
    /// The counts for `kind`.
    pub fn of(&self, kind: Kind) -> Counts {
        self.0[kind as usize]
    }

    #[inline]
    pub(super) fn created(&mut self, kind: Kind) {
        let counts = &mut self.0[kind as usize];
        counts.created += 1;
        counts.peak_live = counts.peak_live.max(counts.created - counts.freed);
    }

    #[inline]
    pub(super) fn freed(&mut self, kind: Kind) {
        self.0[kind as usize].freed += 1;
    }

    pub(super) fn moved(&mut self, from: Kind, to: Kind) {
        self.0[from as usize].created -= 1;
        self.created(to);
    }

    #[inline]
    pub(super) fn used(&mut self, kind: Kind) {
        self.0[kind as usize].uses += 1;
    }

    #[inline]
    pub(super) fn unused(&mut self, kind: Kind) {
        self.0[kind as usize].unuses += 1;
    }
}
