//! Who holds what: every sort of object, and what it releases when it is destroyed.
//!
//! A new sort is a row in `objects!` and an arm in `destroy_other`. Every reference is given back by a call of
//! [`World::release`], and each such call is a site that `cargo xtask sensitivity` skips in turn.

use std::mem::needs_drop;
use std::panic::Location;

use super::caching::KeyvalState;
use super::comm::CommState;
use super::datatype::DatatypeState;
use super::errhandler::ErrhandlerState;
use super::front_end::{Key, Notice};
use super::group::GroupState;
use super::info::Hints;
use super::memory::Block;
use super::message::MessageState;
use super::op::OpState;
use super::request::RequestState;
use super::rma::{Transit, WinState};
use super::{Error, Result, World};
use crate::Kind;
use crate::ledger::{Holder, ObjectId, Ref};

/// The state of one sort of object.
pub(crate) trait State: Sized {
    const KIND: Kind;
    /// What a call returns when it is given a bad handle of this sort.
    const INVALID: Error;
    fn wrap(self) -> Object;
    fn of(object: &Object) -> Option<&Self>;
    fn of_mut(object: &mut Object) -> Option<&mut Self>;
}

macro_rules! objects {
    ($($variant:ident($state:ty): $kind:ident, $invalid:ident;)*) => {
        // A tag of its own takes one comparison to check.
        #[derive(Default)]
        #[repr(u8)]
        pub(crate) enum Object { #[default] Vacant, $($variant($state),)* }

        $(impl State for $state {
            const KIND: Kind = Kind::$kind;
            const INVALID: Error = Error::$invalid;
            #[inline]
            fn wrap(self) -> Object { Object::$variant(self) }
            #[inline]
            fn of(object: &Object) -> Option<&Self> {
                if let Object::$variant(state) = object { Some(state) } else { None }
            }
            #[inline]
            fn of_mut(object: &mut Object) -> Option<&mut Self> {
                if let Object::$variant(state) = object { Some(state) } else { None }
            }
        })*
    };
}

// Every slot of the ledger is as large as the largest state, so none should outgrow a request's.
objects! {
    Request(RequestState): Request, Request;
    Message(MessageState): Message, Request;
    Datatype(DatatypeState): Datatype, Type;
    Comm(CommState): Comm, Comm;
    Group(GroupState): Group, Group;
    Op(OpState): Op, Op;
    Keyval(KeyvalState): Keyval, Keyval;
    Errhandler(ErrhandlerState): Errhandler, Arg;
    Info(Hints): Info, Info;
    Win(WinState): Win, Win;
    Transit(Box<Transit>): Request, Request;
    Block(Block): Buffer, Buffer;
}

const _: () = assert!(size_of::<Object>() <= size_of::<RequestState>() + 8, "box the state that has grown");
const _: () = assert!(!needs_drop::<(RequestState, MessageState)>(), "`destroy` discards these");

impl World {
    /// Requests and messages come and go by the million, so they are not moved out of the ledger first.
    #[inline(never)]
    fn destroy(&mut self, id: ObjectId) {
        match self.ledger.object(id) {
            Some(Object::Request(request)) => {
                let (comm, datatype) = (request.comm, request.datatype());
                if request.is_persistent {
                    self.end_plan(id);
                }
                self.ledger.discard(id);
                self.notice(move |_| Some(Notice::Ended(Key(id))));
                self.release(Kind::Comm, comm);
                self.release(Kind::Datatype, datatype);
            }
            Some(&Object::Message(MessageState { staging, comm, .. })) => {
                self.ledger.discard(id);
                self.notice(move |_| Some(Notice::Ended(Key(id))));
                self.release(Kind::Buffer, staging);
                self.release(Kind::Comm, comm);
            }
            _ => self.destroy_other(id),
        }
    }

    #[inline(never)]
    fn destroy_other(&mut self, id: ObjectId) {
        let Some(object) = self.ledger.take(id) else { return };
        match object {
            Object::Datatype(datatype) => {
                for child in datatype.children {
                    self.release(Kind::Datatype, child.reference);
                }
                self.destroy_cache(datatype.cache);
            }
            Object::Comm(comm) => {
                self.attached.end_with_comm(id);
                self.release(Kind::Group, comm.group);
                self.release(Kind::Group, comm.remote_group);
                if let Some(hosts) = comm.hosts {
                    self.release(Kind::Comm, hosts.within.0);
                    self.release(Kind::Comm, hosts.leaders.map(|leaders| leaders.0));
                }
                self.destroy_cache(comm.cache);
            }
            Object::Win(window) => self.destroy_window(*window),
            Object::Transit(transit) => self.destroy_transit(&transit),
            Object::Op(op) => self.drop_later(op),
            Object::Block(block) => self.block_destroyed(&block),
            Object::Keyval(keyval) => self.drop_later(keyval),
            Object::Errhandler(errhandler) => self.drop_later(errhandler),
            Object::Vacant | Object::Group(_) | Object::Info(_) | Object::Request(_) | Object::Message(_) => {
            }
        }
    }

    /// Gives back a reference to an object of `kind`, and destroys the object if that was its last.
    #[track_caller]
    #[inline]
    pub(crate) fn release(&mut self, kind: Kind, held: impl Into<Option<Ref>>) {
        if let Some(held) = held.into() {
            self.give_back(kind, held, Location::caller());
        }
    }

    #[inline(never)]
    fn give_back(&mut self, kind: Kind, held: Ref, code: &'static Location<'static>) {
        if let Some(id) = self.ledger.give_back(held, kind, code) {
            self.destroy(id);
        }
    }

    /// Takes one more reference, for `holder`, to the object behind `existing`.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn acquire<S: State>(&mut self, existing: Ref, holder: Holder) -> Result<Ref> {
        match self.ledger.acquire(existing, holder, Location::caller()) {
            Some(reference) => Ok(reference),
            None => Err(self.invalid::<S>(existing, "used after it was freed")),
        }
    }

    /// Creates an object that holds nothing.
    #[track_caller]
    pub(crate) fn create<S: State>(&mut self, state: S, holder: Holder) -> Ref {
        let id = self.ledger.reserve();
        self.ledger.create_in_place(id, S::KIND, || state.wrap(), holder)
    }

    /// Creates an object whose parts `build` acquires, in the name that it is given.
    /// Check the arguments first: what `build` acquired before an error stays acquired.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn create_holding<S: State>(
        &mut self,
        holder: Holder,
        build: impl FnOnce(&mut World, Holder) -> Result<S>,
    ) -> Result<(Ref, ObjectId)> {
        let id = self.ledger.reserve();
        let state = build(self, Holder::Object(id, S::KIND))?;
        Ok((self.ledger.create_in_place(id, S::KIND, || state.wrap(), holder), id))
    }

    /// The object behind a handle. A freed handle is a finding as well as an error.
    #[inline(always)]
    pub(crate) fn resolve<S: State>(&mut self, handle: Ref) -> Result<ObjectId> {
        match self.ledger.target(handle) {
            Some(id) => Ok(id),
            None => Err(self.invalid::<S>(handle, "used after it was freed")),
        }
    }

    #[inline(always)]
    pub(crate) fn get<S: State>(&mut self, handle: Ref) -> Result<&mut S> {
        let id = self.resolve::<S>(handle)?;
        self.state_mut(id).ok_or(S::INVALID)
    }

    #[inline(always)]
    pub(crate) fn state<S: State>(&self, id: ObjectId) -> Option<&S> {
        self.ledger.object(id).and_then(S::of)
    }

    #[inline(always)]
    pub(crate) fn state_mut<S: State>(&mut self, id: ObjectId) -> Option<&mut S> {
        self.ledger.object_mut(id).and_then(S::of_mut)
    }

    /// Checks that the current call may free `handle`. The caller then releases it.
    pub(crate) fn check_free<S: State>(&mut self, handle: Ref) -> Result<()> {
        match self.ledger.holder(handle) {
            Some(Holder::Program | Holder::Call(_) | Holder::ReturnedCall) => {
                self.ledger.remember_free(handle);
                Ok(())
            }
            Some(_) => {
                self.ledger.report_misuse(S::KIND, "freed, but it is predefined or belongs to the runtime");
                Err(S::INVALID)
            }
            None => Err(self.invalid::<S>(handle, "freed twice")),
        }
    }

    #[cold]
    fn invalid<S: State>(&mut self, handle: Ref, message: &str) -> Error {
        if handle != Ref::NULL {
            self.ledger.report_stale(handle, S::KIND, message);
        }
        S::INVALID
    }
}
