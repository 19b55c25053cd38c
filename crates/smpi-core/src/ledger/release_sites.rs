//! The one hook for proving the harness: list the release sites that a run reaches, and skip one.

use std::panic::Location;

use rustc_hash::FxHashSet;

use crate::Place;

pub(crate) struct ReleaseSites {
    skipped: Option<Place>,
    reached: FxHashSet<&'static Location<'static>>,
}

impl ReleaseSites {
    pub(crate) fn new(skipped: Option<Place>) -> Self {
        Self { skipped, reached: FxHashSet::default() }
    }

    #[cold]
    pub(super) fn skips(&mut self, site: &'static Location<'static>) -> bool {
        self.reached.insert(site);
        self.skipped.as_ref().is_some_and(|place| place.line == site.line() && place.file == site.file())
    }

    pub(crate) fn reached(&self) -> Vec<Place> {
        let mut places: Vec<Place> = self.reached.iter().map(|&site| site.into()).collect();
        places.sort();
        places
    }
}
