//! What a program hangs on a communicator, datatype or window: attributes, a name, hints, a topology and an error handler.

mod attribute;
mod keyval;
mod name;

use std::rc::Rc;

use attribute::Attribute;
pub use keyval::Keyval;
pub(crate) use keyval::KeyvalState;

use super::datatype::DatatypeState;
use super::info::Hints;
use super::rank::ErrorsTo;
use super::{Comm, CommState, Datatype, Info, Result, Shape, Win, World};
use crate::Kind;
use crate::ledger::{Holder, Ref};

/// A handle to an object that has a [`Cache`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subject {
    Comm(Comm),
    Datatype(Datatype),
    Win(Win),
}

/// Made on first use, since most objects never have any of it.
#[derive(Default)]
pub(crate) struct Cache {
    /// In the order of setting.
    attributes: Vec<Attribute>,
    name: Option<String>,
    pub(super) hints: Hints,
    /// The session whose attached buffer serves a communicator.
    pub(super) session: Option<Info>,
    pub(super) shape: Option<Rc<Shape>>,
    /// With the handle that the handler is given. Without one, errors are returned.
    pub(super) errhandler: Option<(Ref, Subject)>,
}

impl Subject {
    pub(super) fn kind(self) -> Kind {
        match self {
            Subject::Comm(_) => Kind::Comm,
            Subject::Datatype(_) => Kind::Datatype,
            Subject::Win(_) => Kind::Win,
        }
    }

    pub(super) fn reference(self) -> Ref {
        match self {
            Subject::Comm(comm) => comm.0,
            Subject::Datatype(datatype) => datatype.reference,
            Subject::Win(win) => win.0,
        }
    }
}

impl From<Subject> for ErrorsTo {
    fn from(subject: Subject) -> Self {
        match subject {
            Subject::Comm(comm) => ErrorsTo::Comm(comm),
            Subject::Datatype(_) => ErrorsTo::World,
            Subject::Win(win) => ErrorsTo::Win(win),
        }
    }
}

impl World {
    /// The cache, if the object has one yet.
    pub(crate) fn existing_cache(&mut self, subject: Subject) -> Result<Option<&mut Cache>> {
        if self.is_shared_by_ranks(subject) {
            let caches = self.predefined_caches.get_mut(&self.ledger.origin.rank);
            return Ok(caches.and_then(|caches| caches.get_mut(&subject.reference())));
        }
        Ok(self.cache_slot(subject)?.as_deref_mut())
    }

    pub(crate) fn cache(&mut self, subject: Subject) -> Result<&mut Cache> {
        if self.is_shared_by_ranks(subject) {
            let caches = self.predefined_caches.entry(self.ledger.origin.rank).or_default();
            return Ok(caches.entry(subject.reference()).or_default());
        }
        Ok(self.cache_slot(subject)?.get_or_insert_default())
    }

    /// The holder of what the object refers to. The caller has checked the handle.
    pub(super) fn cache_holder(&self, subject: Subject) -> Holder {
        let owner = self.ledger.target(subject.reference()).filter(|_| !self.is_shared_by_ranks(subject));
        owner.map_or(Holder::Rank, |id| Holder::Object(id, subject.kind()))
    }

    pub(super) fn destroy_cache(&mut self, cache: Option<Box<Cache>>) {
        let Some(cache) = cache else { return };
        for attribute in cache.attributes {
            self.release(Kind::Keyval, attribute.held);
        }
        self.release(Kind::Errhandler, cache.errhandler.map(|(held, _)| held));
    }

    /// Drops what the calling rank has put on predefined datatypes, which have no free to run callbacks.
    pub(super) fn destroy_predefined_caches(&mut self) {
        for (_, cache) in self.predefined_caches.remove(&self.ledger.origin.rank).into_iter().flatten() {
            self.destroy_cache(Some(Box::new(cache)));
        }
    }

    /// A predefined datatype is one object for all ranks, so each keeps its own cache apart from it.
    fn is_shared_by_ranks(&self, subject: Subject) -> bool {
        self.ledger.holder(subject.reference()) == Some(Holder::Permanent)
    }

    fn cache_slot(&mut self, subject: Subject) -> Result<&mut Option<Box<Cache>>> {
        Ok(match subject {
            Subject::Comm(comm) => &mut self.get::<CommState>(comm.0)?.cache,
            Subject::Datatype(datatype) => &mut self.get::<DatatypeState>(datatype.reference)?.cache,
            Subject::Win(win) => &mut self.window(win)?.cache,
        })
    }
}
