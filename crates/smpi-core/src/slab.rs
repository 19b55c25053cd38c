//! An arena whose keys carry a generation, so that a stale key is told from a reused slot.
//!
//! Unlike the usual crates it hands out a key before the value exists, and its first keys are constants:
//! objects name their own holder, and predefined handles are `const`.

use std::mem;
use std::num::NonZeroU64;

pub(crate) struct Slab<T> {
    slots: Vec<Slot<T>>,
    /// Starts the list of vacant slots, which ends at the number of slots.
    first_vacant: u32,
}

/// In this order, so that the key shares a cache line with the start of the value.
#[repr(C)]
struct Slot<T> {
    /// That of the value. In a slot without one the index is another: that of the next vacant slot.
    key: Key,
    /// In a vacant slot, one that owns nothing.
    value: T,
}

/// A generation above an index, as one word so that a lookup is one comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(NonZeroU64);

impl Key {
    /// Matches no slot.
    pub(crate) const NULL: Key = Key::nth(u32::MAX);
    /// Set in every key.
    const MARK: NonZeroU64 = NonZeroU64::new(1 << 63).unwrap();

    /// The key of the `index`th value put into a new slab.
    pub(crate) const fn nth(index: u32) -> Key {
        Key(Key::MARK.saturating_add(index as u64))
    }

    #[inline(always)]
    fn index(self) -> u32 {
        self.0.get() as u32
    }

    #[inline(always)]
    fn moved(self, generations: u64, index: u32) -> Key {
        Key(Key::MARK | ((self.0.get() >> 32) + generations) << 32 | u64::from(index))
    }
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), first_vacant: 0 }
    }
}

impl<T: Default> Slab<T> {
    /// Takes a slot, which reads as empty until it is filled.
    #[inline(always)]
    pub(crate) fn reserve(&mut self) -> Key {
        self.take_slot().0
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, value: T) -> Key {
        let (key, slot) = self.take_slot();
        slot.fill(key, value);
        key
    }

    #[inline(always)]
    fn take_slot(&mut self) -> (Key, &mut Slot<T>) {
        let index = self.first_vacant;
        if index as usize >= self.slots.len() {
            self.grow();
        }
        let slot = &mut self.slots[index as usize];
        self.first_vacant = slot.key.index();
        // The slot that is next in the list is another, so this one still reads as empty.
        (slot.key.moved(0, index), slot)
    }

    #[cold]
    fn grow(&mut self) {
        let next = u32::try_from(self.slots.len() + 1).expect("fewer than 2^32 values are live");
        self.slots.push(Slot { key: Key::nth(next), value: T::default() });
    }

    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        self.discard_if(key, |_| true).map(mem::take)
    }
}

impl<T> Slab<T> {
    /// Fills a reserved slot. A value that is made only after the last chance of a panic needs no copy.
    #[inline(always)]
    pub(crate) fn fill(&mut self, key: Key, make: impl FnOnce() -> T) {
        self.slots[key.index() as usize].fill(key, make());
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        self.slots.get(key.index() as usize).filter(|slot| slot.key == key).map(|slot| &slot.value)
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.slots.get_mut(key.index() as usize).filter(|slot| slot.key == key).map(|slot| &mut slot.value)
    }

    /// Vacates the slot if `selects` says so. The value stays there and is never dropped, so it must own nothing.
    #[inline(always)]
    pub(crate) fn discard_if(&mut self, key: Key, selects: impl FnOnce(&T) -> bool) -> Option<&mut T> {
        let slot = self
            .slots
            .get_mut(key.index() as usize)
            .filter(|slot| slot.key == key && selects(&slot.value))?;
        slot.key = key.moved(1, mem::replace(&mut self.first_vacant, key.index()));
        Some(&mut slot.value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        let slots = (0..).zip(&self.slots);
        slots.filter(|(index, slot)| slot.key.index() == *index).map(|(_, slot)| (slot.key, &slot.value))
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let slots = (0..).zip(&mut self.slots);
        slots.filter(|(index, slot)| slot.key.index() == *index).map(|(_, slot)| &mut slot.value)
    }
}

impl<T> Slot<T> {
    /// Since there is no old value to drop, the new one can be built in place.
    #[inline(always)]
    fn fill(&mut self, key: Key, value: T) {
        self.key = key;
        mem::forget(mem::replace(&mut self.value, value));
    }
}
