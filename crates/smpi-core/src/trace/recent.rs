//! Remembers what short lines meant and which line came after each, since a trace repeats its main loop.

use super::Action;
use super::fields::Fields;

/// With more ranks, their lines would crowd the simulation out of the processor's cache.
const MOST_RANKS: u32 = 256;
const LINES_PER_RANK: usize = 32;
const HASHES: usize = 128;

/// The bytes from the start of a line. Only a line that ends within them is recognised.
pub(super) type Window = [u8; WINDOW_BYTES];
const WINDOW_BYTES: usize = 32;

/// The start of a line, filled up with zeros.
#[derive(Clone, Copy, Default, PartialEq)]
struct Spelling {
    bytes: Window,
    length: u8,
}

pub(super) struct RecentLines(Vec<LinesOfRank>);

struct LinesOfRank {
    /// In the order of their first appearance. A new one takes the place of the oldest.
    lines: Vec<Known>,
    oldest: u8,
    latest: u8,
    /// The line that followed the latest one last time.
    expected: u8,
    by_hash: [u8; HASHES],
}

struct Known {
    /// That of a computation stops before its amount, which seldom repeats.
    spelling: Spelling,
    followed_by: u8,
    action: Action,
}

impl RecentLines {
    pub(super) fn for_ranks(ranks: u32) -> RecentLines {
        // Full size at once, or a longer trace could read as growth.
        let empty = |_| LinesOfRank {
            lines: Vec::with_capacity(LINES_PER_RANK),
            oldest: 0,
            latest: 0,
            expected: 0,
            by_hash: [u8::MAX; HASHES],
        };
        RecentLines((0..if ranks <= MOST_RANKS { ranks } else { 0 }).map(empty).collect())
    }

    /// If `window` starts with the line that is expected of `rank`: its action, and its length with its ending.
    #[inline(always)]
    pub(super) fn recognize(&mut self, rank: u32, window: &Window) -> Option<(&Action, usize)> {
        let of_rank = self.0.get_mut(rank as usize)?;
        let Known { spelling, followed_by, action } = of_rank.lines.get_mut(usize::from(of_rank.expected))?;
        let mut rest = spelling.strip_from(window)?;
        if let Action::Compute { flops } = action {
            let mut fields = Fields(rest);
            *flops = fields.leading_digits()? as i64 as f64;
            rest = fields.0;
        }
        let ([b'\n', after @ ..] | [b'\r', b'\n', after @ ..]) = rest else { return None };
        (of_rank.latest, of_rank.expected) = (of_rank.expected, *followed_by);
        Some((action, WINDOW_BYTES - after.len()))
    }

    /// Notes the `action` that `line` was parsed into, unless it is one that may set something.
    #[inline(always)]
    pub(super) fn keep(&mut self, rank: u32, line: &[u8], action: &Action) {
        if let Some(of_rank) = self.0.get_mut(rank as usize)
            && !matches!(action, Action::Init | Action::Finalize | Action::Nothing | Action::Sleep { .. })
        {
            of_rank.keep(line, action);
        }
    }

    #[cold]
    pub(super) fn forget(&mut self) {
        self.0.iter_mut().for_each(|of_rank| of_rank.lines.clear());
    }
}

impl LinesOfRank {
    #[inline(never)]
    fn keep(&mut self, mut line: &[u8], action: &Action) {
        if let Action::Compute { .. } = action {
            let mut fields = Fields(line);
            fields.nth(1);
            fields.at_end();
            line = &line[..line.len() - fields.0.len()];
        }
        let Some(spelling) = Spelling::of(line) else { return };
        let place = &mut self.by_hash[spelling.hash()];
        if self.lines.get(usize::from(*place)).is_none_or(|known| known.spelling != spelling) {
            *place = if self.lines.len() < LINES_PER_RANK { self.lines.len() as u8 } else { self.oldest };
            let known = Known { spelling, followed_by: *place, action: action.clone() };
            match self.lines.get_mut(usize::from(*place)) {
                Some(oldest) => (*oldest, self.oldest) = (known, (*place + 1) % LINES_PER_RANK as u8),
                None => self.lines.push(known),
            }
        }
        if let Some(latest) = self.lines.get_mut(usize::from(self.latest)) {
            latest.followed_by = *place;
        }
        (self.latest, self.expected) = (*place, self.lines[usize::from(*place)].followed_by);
    }
}

impl Spelling {
    fn of(line: &[u8]) -> Option<Spelling> {
        let mut spelling = Spelling { length: u8::try_from(line.len()).ok()?, ..Spelling::default() };
        spelling.bytes.get_mut(..line.len())?.copy_from_slice(line);
        Some(spelling)
    }

    /// What follows it in `window`, if that starts with it.
    #[inline(always)]
    fn strip_from<'w>(&self, window: &'w Window) -> Option<&'w [u8]> {
        const MASKS: [u8; 2 * WINDOW_BYTES] = {
            let mut masks = [0; 2 * WINDOW_BYTES];
            *masks.first_chunk_mut().unwrap() = [u8::MAX; WINDOW_BYTES];
            masks
        };
        let rest = window.get(usize::from(self.length)..)?;
        let mask: &Window = MASKS[rest.len()..].first_chunk()?;
        let masked: Window = std::array::from_fn(|index| window[index] & mask[index]);
        (masked == self.bytes).then_some(rest)
    }

    fn hash(&self) -> usize {
        let words = self.bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let hash = words
            .fold(0, |hash: u64, word| (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        (hash >> (u64::BITS - HASHES.ilog2())) as usize
    }
}
