//! An arena whose keys carry a generation, so that a stale key is told from a reused slot.
//!
//! Unlike the usual crates it hands out a key before the value exists, and its first keys are constants:
//! objects name their own holder, and predefined handles are `const`.

use std::num::NonZeroU32;

pub(crate) struct Slab<T> {
    slots: Vec<Slot<T>>,
    vacant: Vec<u32>,
}

struct Slot<T> {
    generation: NonZeroU32,
    value: Option<T>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    index: u32,
    generation: NonZeroU32,
}

impl Key {
    /// Matches no slot.
    pub(crate) const NULL: Key = Key::nth(u32::MAX);

    /// The key of the `index`th value put into a new slab.
    pub(crate) const fn nth(index: u32) -> Key {
        Key { index, generation: NonZeroU32::MIN }
    }

    pub(crate) fn index(self) -> usize {
        self.index as usize
    }
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), vacant: Vec::new() }
    }
}

impl<T> Slab<T> {
    /// Takes a slot, which reads as empty until it is filled.
    #[inline(always)]
    pub(crate) fn reserve(&mut self) -> Key {
        if let Some(index) = self.vacant.pop() {
            return Key { index, generation: self.slots[index as usize].generation };
        }
        self.grow()
    }

    #[cold]
    fn grow(&mut self) -> Key {
        let index = u32::try_from(self.slots.len()).expect("fewer than 2^32 values are live");
        self.slots.push(Slot { generation: NonZeroU32::MIN, value: None });
        Key::nth(index)
    }

    /// Fills a reserved slot. Since there is no old value to drop, the new one can be built in place.
    #[inline(always)]
    pub(crate) fn fill(&mut self, key: Key, value: T) {
        if let Some(Slot { value: slot @ None, .. }) = self.slots.get_mut(key.index()) {
            std::mem::forget(slot.replace(value));
        }
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, value: T) -> Key {
        let key = self.reserve();
        self.fill(key, value);
        key
    }

    #[inline]
    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        self.slots.get(key.index()).filter(|slot| slot.generation == key.generation)?.value.as_ref()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.slots.get_mut(key.index()).filter(|slot| slot.generation == key.generation)?.value.as_mut()
    }

    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        self.vacate(key)?.take()
    }

    /// As `remove`, but drops the value where it lies.
    #[inline(always)]
    pub(crate) fn discard(&mut self, key: Key) {
        if let Some(value) = self.vacate(key) {
            *value = None;
        }
    }

    #[inline(always)]
    fn vacate(&mut self, key: Key) -> Option<&mut Option<T>> {
        let slot = self
            .slots
            .get_mut(key.index())
            .filter(|slot| slot.generation == key.generation && slot.value.is_some())?;
        slot.generation = slot.generation.checked_add(1).unwrap_or(NonZeroU32::MIN);
        self.vacant.push(key.index);
        Some(&mut slot.value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        (0..).zip(&self.slots).filter_map(|(index, slot)| {
            Some((Key { index, generation: slot.generation }, slot.value.as_ref()?))
        })
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().filter_map(|slot| slot.value.as_mut())
    }
}
