//! One rank's C handles: what each number stands for.
//!
//! Numbers come from a counter, so a handle that has been freed is recognised and not mistaken for a new one.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::objects::Object;

/// A handle is its kind's null handle with the top bit set, plus one of these. Predefined ones use the lowest.
const NUMBERS: Range<u32> = 16..1 << 26;
const NUMBERS_AT_ONCE: u32 = 1 << 14;
/// How many freed handles are remembered, for the callbacks and keyvals that outlive them.
const REMEMBERED_FREES: usize = 256;

#[derive(Default)]
pub(crate) struct Handles {
    /// By handle, or for `MPI_Alloc_mem` by address.
    live: FxHashMap<i64, Object>,
    /// Earlier references with the value of a live one. A getter returns the error handler's own handle.
    shadowed: Vec<(i64, Object)>,
    freed: VecDeque<(i64, Object)>,
    /// The numbers that have been given out, counted on past the point where they come round again.
    numbered: u64,
    /// The numbers that the process may still be handing out.
    granted: Range<u32>,
    /// The handles that have been created.
    pub(crate) created: u64,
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

    pub(crate) fn insert(&mut self, handle: i64, object: Object) {
        let earlier = self.live.insert(handle, object);
        self.shadowed.extend(earlier.map(|earlier| (handle, earlier)));
        self.created += 1;
    }

    pub(crate) fn remove(&mut self, handle: i64) {
        let Some(object) = self.live.remove(&handle) else { return };
        if let Some(position) = self.shadowed.iter().rposition(|earlier| earlier.0 == handle) {
            self.live.insert(handle, self.shadowed.remove(position).1);
        }
        self.freed.truncate(REMEMBERED_FREES - 1);
        // All at once, so that the list does not grow with the first steps of a run.
        self.freed.reserve(REMEMBERED_FREES - self.freed.len());
        self.freed.push_front((handle, object));
    }

    pub(crate) fn get(&self, handle: i64) -> Option<Object> {
        self.live.get(&handle).copied()
    }

    /// What `handle` lately stood for.
    pub(crate) fn freed(&self, handle: i64) -> Option<Object> {
        self.freed.iter().find(|freed| freed.0 == handle).map(|freed| freed.1)
    }

    /// The handle that stands, or lately stood, for `object`.
    pub(crate) fn handle_of(&self, object: Object) -> Option<i64> {
        let live = self.live.iter().map(|(&handle, &object)| (handle, object));
        live.chain(self.freed.iter().copied()).find(|known| known.1 == object).map(|known| known.0)
    }

    fn next_number(&mut self) -> u32 {
        self.numbered += 1;
        NUMBERS.start + ((self.numbered - 1) % NUMBERS.len() as u64) as u32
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
        handles.insert(kept.into(), Object::Request(Request::NULL));
        handles.numbered = NUMBERS.len() as u64;
        assert_eq!(handles.numbers_for_queued_calls().collect::<Vec<_>>(), [freed as u32 % NUMBERS.end]);
        assert_eq!(handles.new_handle(REQUEST_NULL), kept + 1);
    }
}
