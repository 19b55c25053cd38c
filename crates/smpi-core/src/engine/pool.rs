//! Values under small, reused indices, so that memory follows the most that were ever live at once.

use std::ops::{Index, IndexMut};

/// A released value stays in place, with its allocations, for the next user of its index.
pub(super) struct Pool<V> {
    values: Vec<V>,
    released: Vec<u32>,
}

impl<V> Pool<V> {
    pub(super) fn new() -> Self {
        Self { values: Vec::new(), released: Vec::new() }
    }

    pub(super) fn insert(&mut self, value: V) -> u32 {
        let Some(index) = self.released.pop() else { return self.push(value) };
        self[index] = value;
        index
    }

    /// The index of a released value as it was left, or else of a new one.
    pub(super) fn reuse_or(&mut self, create: impl FnOnce() -> V) -> u32 {
        self.released.pop().unwrap_or_else(|| self.push(create()))
    }

    pub(super) fn recycle(&mut self, index: u32) {
        self.released.push(index);
    }

    pub(super) fn as_mut_slice(&mut self) -> &mut [V] {
        &mut self.values
    }

    #[cold]
    fn push(&mut self, value: V) -> u32 {
        let index =
            u32::try_from(self.values.len()).expect("memory runs out before 2^32 activities are live");
        self.values.push(value);
        index
    }
}

impl<V> Index<u32> for Pool<V> {
    type Output = V;

    fn index(&self, index: u32) -> &V {
        &self.values[index as usize]
    }
}

impl<V> IndexMut<u32> for Pool<V> {
    fn index_mut(&mut self, index: u32) -> &mut V {
        &mut self.values[index as usize]
    }
}
