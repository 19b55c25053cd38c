//! Remembers what recent short lines meant, since a trace repeats the lines of its main loop.

use super::Action;

/// With more ranks, their lines would crowd one another out, and the simulation out of the processor's cache.
const MOST_RANKS: u32 = 64;
const PLACES_PER_RANK: u32 = 32;

/// A line of 8 to 24 bytes, as three words that overlap, and its length.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Spelling([u64; 4]);

/// A line has one place, among those of its rank.
pub(super) struct RecentLines(Vec<Option<(Spelling, Action)>>);

impl RecentLines {
    pub(super) fn for_ranks(ranks: u32) -> RecentLines {
        RecentLines(vec![None; if ranks <= MOST_RANKS { (ranks * PLACES_PER_RANK) as usize } else { 0 }])
    }

    /// `None` for a line that cannot be remembered.
    #[inline(always)]
    pub(super) fn spelling(&self, line: &[u8]) -> Option<Spelling> {
        if self.0.is_empty() || !(8..=24).contains(&line.len()) {
            return None;
        }
        let word = |start: usize| line[start..].first_chunk().copied().map(u64::from_le_bytes);
        let last = line.len() - 8;
        Some(Spelling([word(0)?, word(last.min(8))?, word(last)?, line.len() as u64]))
    }

    #[inline(always)]
    pub(super) fn get(&self, rank: u32, spelling: Spelling) -> Option<&Action> {
        let (known, action) = self.0[spelling.place(rank)].as_ref()?;
        (*known == spelling).then_some(action)
    }

    /// Keeps only transfers and waits. Amounts of computation seldom repeat, and other lines may set something.
    #[inline(always)]
    pub(super) fn keep(&mut self, rank: u32, spelling: Spelling, action: &Action) {
        if matches!(action, Action::Send { .. } | Action::Receive { .. } | Action::Wait(_) | Action::Test(_))
        {
            self.0[spelling.place(rank)] = Some((spelling, action.clone()));
        }
    }

    #[cold]
    pub(super) fn forget(&mut self) {
        self.0.fill(None);
    }
}

impl Spelling {
    #[inline(always)]
    fn place(self, rank: u32) -> usize {
        let Spelling([first, middle, last, _]) = self;
        let hash =
            (first ^ middle.rotate_left(21) ^ last.rotate_left(43)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (rank * PLACES_PER_RANK + (hash >> (u64::BITS - PLACES_PER_RANK.ilog2())) as u32) as usize
    }
}
