//! A map whose first few entries are searched in turn, which costs less than hashing.

use std::hash::Hash;

use rustc_hash::FxHashMap;

const FEW: usize = 16;

pub(super) struct SmallMap<K, V> {
    entries: Vec<(K, V)>,
    /// The places of the entries past the first few.
    places: FxHashMap<K, usize>,
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        SmallMap { entries: Vec::new(), places: FxHashMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V> SmallMap<K, V> {
    #[inline(always)]
    pub(super) fn place(&self, key: K) -> Option<usize> {
        let near = self.entries.iter().take(FEW).position(|entry| entry.0 == key);
        if near.is_some() || self.entries.len() <= FEW { near } else { self.places.get(&key).copied() }
    }

    #[inline(always)]
    pub(super) fn at(&mut self, place: usize) -> &mut V {
        &mut self.entries[place].1
    }

    #[inline(always)]
    pub(super) fn get_or_insert(&mut self, key: K, value: impl FnOnce() -> V) -> &mut V {
        let place = self.place(key).unwrap_or(self.entries.len());
        if place == self.entries.len() {
            self.entries.push((key, value()));
            if place >= FEW {
                self.places.insert(key, place);
            }
        }
        self.at(place)
    }

    /// The last entry takes its place.
    #[inline(always)]
    pub(super) fn remove(&mut self, place: usize) {
        let (key, _) = self.entries.swap_remove(place);
        if self.entries.len() >= FEW {
            self.note_removal(key, place);
        }
    }

    #[inline(never)]
    fn note_removal(&mut self, removed: K, place: usize) {
        self.places.remove(&removed);
        if let Some(&(moved, _)) = self.entries.get(place) {
            self.places.remove(&moved);
            self.places.extend((place >= FEW).then_some((moved, place)));
        }
    }

    pub(super) fn retain(&mut self, mut keeps: impl FnMut(&mut V) -> bool) {
        for place in (0..self.entries.len()).rev() {
            if !keeps(self.at(place)) {
                self.remove(place);
            }
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &V> {
        self.entries.iter().map(|entry| &entry.1)
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.iter_mut().map(|entry| &mut entry.1)
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = V> {
        // Clearing costs as much as the room, which one burst of entries must not raise for good.
        self.places = FxHashMap::default();
        self.entries.drain(..).map(|entry| entry.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_hash_map_as_it_grows_and_shrinks() {
        let (mut small, mut plain) = (SmallMap::default(), FxHashMap::default());
        let mut random = fastrand::Rng::with_seed(5);
        for step in 0..20_000 {
            let key = random.usize(..3 * FEW);
            let place = small.place(key);
            assert_eq!(place.map(|place| *small.at(place)), plain.get(&key).copied());
            if step % 499 == 0 {
                small.retain(|value| *value % 2 == 0);
                plain.retain(|_, value| *value % 2 == 0);
            } else if random.u32(..10) < if step % 400 < 200 { 8 } else { 1 } {
                assert_eq!(small.get_or_insert(key, || step), plain.entry(key).or_insert(step));
            } else if let Some(place) = place {
                small.remove(place);
                plain.remove(&key);
            }
        }
    }
}
