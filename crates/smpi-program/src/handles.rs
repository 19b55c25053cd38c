//! One rank's C handles: what each number stands for, and how many each creating stack has live.
//!
//! Numbers come from a counter, so a handle that has been freed is recognised and not mistaken for a new one.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smpi_core::Kind;

use crate::objects::Object;
use crate::old::growth::Series;

/// A handle is its kind's null handle with the top bit set, plus one of these. Predefined ones use the lowest.
const NUMBERS: Range<u32> = 16..1 << 26;
const NUMBERS_AT_ONCE: u32 = 1 << 14;
/// How many freed handles are remembered, to say where a stale one was created and freed.
const REMEMBERED_FREES: usize = 256;

#[derive(Default)]
pub(crate) struct Handles {
    /// By handle, or for `MPI_Alloc_mem` by address.
    live: FxHashMap<i64, Entry>,
    /// Earlier references with the value of a live one. A getter returns the error handler's own handle.
    shadowed: Vec<(i64, Entry)>,
    freed: VecDeque<Freed>,
    pub(crate) sources: Vec<Source>,
    source_indices: FxHashMap<(*const u8, u32, Kind), usize>,
    /// The numbers that have been given out, counted on past the point where they come round again.
    numbered: u64,
    /// The numbers that the process may still be handing out.
    granted: Range<u32>,
    /// The handles that have been created.
    pub(crate) created: u64,
    /// The communication steps that have ended.
    pub(crate) steps: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) object: Object,
    /// An index into `sources`.
    pub(crate) source: usize,
    serial: u64,
}

/// A call and stack that creates handles.
pub(crate) struct Source {
    pub(crate) kind: Kind,
    pub(crate) call: &'static str,
    pub(crate) stack: u32,
    pub(crate) live: u64,
    pub(crate) series: Series,
}

#[derive(Clone, Copy)]
pub(crate) struct Freed {
    handle: i64,
    pub(crate) entry: Entry,
    pub(crate) call: &'static str,
    pub(crate) stack: u32,
}

impl Handles {
    pub(crate) fn new_handle(&mut self, null: i32) -> i32 {
        loop {
            let number = self.next_number();
            let handle = i32::MIN | null | number as i32;
            if !self.granted.contains(&number) && !self.live.contains_key(&handle.into()) {
                return handle;
            }
        }
    }

    /// A run of numbers that no live handle has.
    pub(crate) fn numbers_for_queued_calls(&mut self) -> Range<u32> {
        let start = self.next_number();
        let mut end = NUMBERS.end.min(start + NUMBERS_AT_ONCE);
        if self.numbered > NUMBERS.len() as u64 {
            let taken = self.live.keys().map(|&handle| handle as u32 % NUMBERS.end);
            end = taken.filter(|&number| number >= start).fold(end, u32::min);
        }
        self.numbered += u64::from((end - start).saturating_sub(1));
        self.granted = start..end;
        start..end
    }

    /// Whether `handle`, which is not live, can have been one of the kind of `null`.
    pub(crate) fn was_given_out(&self, handle: i32, null: i32) -> bool {
        let number = (handle ^ (i32::MIN | null)) as u32;
        NUMBERS.contains(&number) && u64::from(number - NUMBERS.start) < self.numbered
    }

    pub(crate) fn insert(&mut self, handle: i64, object: Object, call: &'static str, stack: u32) {
        let kind = object.kind();
        let source = *self.source_indices.entry((call.as_ptr(), stack, kind)).or_insert(self.sources.len());
        if source == self.sources.len() {
            self.sources.push(Source { kind, call, stack, live: 0, series: Series::default() });
        }
        self.count(source, 1);
        let earlier = self.live.insert(handle, Entry { object, source, serial: self.created });
        self.shadowed.extend(earlier.map(|entry| (handle, entry)));
        self.created += 1;
    }

    pub(crate) fn remove(&mut self, handle: i64, call: &'static str, stack: u32) {
        let Some(entry) = self.live.remove(&handle) else { return };
        self.count(entry.source, -1);
        if let Some(position) = self.shadowed.iter().rposition(|earlier| earlier.0 == handle) {
            self.live.insert(handle, self.shadowed.remove(position).1);
        }
        self.freed.truncate(REMEMBERED_FREES - 1);
        // All at once, so that the list does not grow with the first steps of a run.
        self.freed.reserve(REMEMBERED_FREES - self.freed.len());
        self.freed.push_front(Freed { handle, entry, call, stack });
    }

    pub(crate) fn get(&self, handle: i64) -> Option<Object> {
        self.live.get(&handle).map(|entry| entry.object)
    }

    pub(crate) fn freed(&self, handle: i64) -> Option<Freed> {
        self.freed.iter().find(|freed| freed.handle == handle).copied()
    }

    /// The handle that stands, or lately stood, for `object`.
    pub(crate) fn handle_of(&self, object: Object) -> Option<i64> {
        let live = self.live.iter().map(|(&handle, entry)| (handle, entry));
        let freed = self.freed.iter().map(|freed| (freed.handle, &freed.entry));
        live.chain(freed).find(|(_, entry)| entry.object == object).map(|(handle, _)| handle)
    }

    /// The source of each live handle that was created after the first `created`.
    pub(crate) fn live_since(&self, created: u64) -> impl Iterator<Item = &Source> {
        let entries = self.live.values().chain(self.shadowed.iter().map(|(_, entry)| entry));
        entries.filter(move |entry| entry.serial >= created).map(|entry| &self.sources[entry.source])
    }

    fn next_number(&mut self) -> u32 {
        self.numbered += 1;
        NUMBERS.start + ((self.numbered - 1) % NUMBERS.len() as u64) as u32
    }

    fn count(&mut self, source: usize, change: i64) {
        let Source { live, series, .. } = &mut self.sources[source];
        series.hold(*live, self.steps);
        *live = live.saturating_add_signed(change);
    }
}

#[cfg(test)]
mod tests {
    use smpi_calls::constants::REQUEST_NULL;
    use smpi_core::Request;

    use super::*;

    #[test]
    fn numbers_that_come_round_again_pass_over_a_live_handle() {
        let mut handles = Handles::default();
        let (freed, kept) = (handles.new_handle(REQUEST_NULL), handles.new_handle(REQUEST_NULL));
        handles.insert(kept.into(), Object::Request(Request::NULL), "MPI_Irecv", 1);
        handles.numbered = NUMBERS.len() as u64;
        assert_eq!(handles.numbers_for_queued_calls().collect::<Vec<_>>(), [freed as u32 % NUMBERS.end]);
        assert_eq!(handles.new_handle(REQUEST_NULL), kept + 1);
    }
}
