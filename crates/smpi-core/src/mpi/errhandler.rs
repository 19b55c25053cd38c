//! Error handlers: what happens between a call's failure and its return.

use std::rc::Rc;

use super::front_end::FrontEnd;
use super::rank::ErrorsTo;
use super::{
    Comm, CommState, Error, Group, Halt, Rank, Request, RequestState, Result, Subject, Win, WinState, World,
};
use crate::Kind;
use crate::ledger::{CallName, Holder, ObjectId, Ref};

/// `MPI_Errhandler`. Until one is set, errors are returned. A new communicator inherits its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Errhandler {
    reference: Ref,
    /// The handle that it was created with.
    original: Ref,
}

impl Errhandler {
    /// `MPI_ERRHANDLER_NULL`.
    pub const NULL: Errhandler = Errhandler::created_as(Ref::NULL);
    /// `MPI_ERRORS_RETURN`.
    pub const RETURN: Errhandler = Errhandler::created_as(Ref::nth(Group::EMPTY_POSITION + 1));
    /// `MPI_ERRORS_ARE_FATAL`: the run fails, and ends when the rank next waits. See [`Rank::is_aborted`].
    pub const FATAL: Errhandler = Errhandler::created_as(Ref::nth(Group::EMPTY_POSITION + 2));
    /// `MPI_ERRORS_ABORT`, which ends the whole run too.
    pub const ABORT: Errhandler = Errhandler::created_as(Ref::nth(Group::EMPTY_POSITION + 3));

    /// The constant or the handle that the handler was created with, for comparing with what a getter returned.
    #[must_use]
    pub const fn original(self) -> Errhandler {
        Errhandler::created_as(self.original)
    }

    const fn created_as(reference: Ref) -> Errhandler {
        Errhandler { reference, original: reference }
    }
}

pub(crate) struct ErrhandlerState {
    original: Ref,
    reaction: Reaction,
}

type UserFunction = dyn Fn(&Rank, Subject, Error);

#[derive(Clone)]
enum Reaction {
    Return,
    Abort,
    /// For objects of this kind.
    Call(Kind, Rc<UserFunction>),
}

/// A handler, and the handle to give it. `None` where errors are returned.
pub(super) type Handling = Option<(Ref, Subject)>;

macro_rules! calls {
    ($($variant:ident: $mpi_create:literal $create:ident, $mpi_set:literal $set:ident,
        $mpi_get:literal $get:ident, $mpi_call:literal $call:ident;)*) => {
        impl Rank {$(
            #[doc = concat!("`", $mpi_create, "`. When `function` has run, the call returns its error.")]
            ///
            /// The function may make MPI calls that cannot block. Their errors do not run it again.
            #[track_caller]
            pub fn $create(&self, function: impl Fn(&Rank, $variant, Error) + 'static) -> Result<Errhandler> {
                let function = move |rank: &Rank, subject, error| {
                    if let Subject::$variant(handle) = subject {
                        function(rank, handle, error);
                    }
                };
                let reaction = Reaction::Call(Kind::$variant, Rc::new(function));
                self.call(&$mpi_create, ErrorsTo::World, |world| world.create_errhandler(reaction, Holder::Program))
            }

            #[doc = concat!("`", $mpi_set, "`.")]
            #[track_caller]
            pub fn $set(&self, object: $variant, errhandler: Errhandler) -> Result<()> {
                self.call(&$mpi_set, object, |world| world.set_errhandler(Subject::$variant(object), errhandler.reference))
            }

            #[doc = concat!("`", $mpi_get, "`: a new handle for [`Rank::errhandler_free`], even to a predefined handler.")]
            #[track_caller]
            pub fn $get(&self, object: $variant) -> Result<Errhandler> {
                self.call(&$mpi_get, object, |world| world.errhandler_of(Subject::$variant(object)))
            }

            #[doc = concat!("`", $mpi_call, "`.")]
            #[track_caller]
            pub fn $call(&self, object: $variant, error: Error) -> Result<()> {
                self.call_errhandler(&$mpi_call, Subject::$variant(object), error)
            }
        )*}
    };
}

calls! {
    Comm: "MPI_Comm_create_errhandler" comm_create_errhandler, "MPI_Comm_set_errhandler" comm_set_errhandler,
        "MPI_Comm_get_errhandler" comm_get_errhandler, "MPI_Comm_call_errhandler" comm_call_errhandler;
    Win: "MPI_Win_create_errhandler" win_create_errhandler, "MPI_Win_set_errhandler" win_set_errhandler,
        "MPI_Win_get_errhandler" win_get_errhandler, "MPI_Win_call_errhandler" win_call_errhandler;
}

impl Rank {
    /// `MPI_Errhandler_free`. The objects that it is set on keep the handler alive.
    #[track_caller]
    pub fn errhandler_free(&self, errhandler: Errhandler) -> Result<()> {
        self.call(&"MPI_Errhandler_free", ErrorsTo::World, |world| {
            world.check_free::<ErrhandlerState>(errhandler.reference)?;
            world.release(Kind::Errhandler, errhandler.reference);
            Ok(())
        })
    }

    /// Whether an error has met [`Errhandler::FATAL`], so that the rank should do nothing more.
    #[inline]
    pub fn is_aborted(&self) -> bool {
        matches!(self.state().halt, Some(Halt::Aborted))
    }

    /// Hands the error of the current call to its handler.
    #[cold]
    pub(super) fn raise(&self, errors_to: ErrorsTo, error: Error) {
        let of_request = self.state().failed_requests.remove(&(self.index() as u32));
        let handling = of_request.unwrap_or_else(|| self.state().handling(errors_to));
        self.react(handling, error);
        let mut world = self.state();
        world.release(Kind::Errhandler, of_request.flatten().map(|(held, _)| held));
        world.last_failed_call = Some(world.ledger.origin);
    }

    #[track_caller]
    fn call_errhandler(&self, name: CallName, subject: Subject, error: Error) -> Result<()> {
        self.call_unborrowed(name, subject, || {
            let handling = self.state().existing_cache(subject)?.and_then(|cache| cache.errhandler);
            self.react(handling, error);
            Ok(())
        })
    }

    fn react(&self, handling: Handling, error: Error) {
        let Some((errhandler, subject)) = handling else { return };
        let mut world = self.state();
        match world.get::<ErrhandlerState>(errhandler).map(|state| state.reaction.clone()) {
            Ok(Reaction::Abort) => {
                world.failure = world.failure.or(Some((world.ledger.origin, error)));
                world.halt.get_or_insert(Halt::Aborted);
            }
            Ok(Reaction::Call(_, function)) if !world.is_in_errhandler => {
                world.is_in_errhandler = true;
                drop(world);
                self.without_blocking(|| function(self, subject, error));
                self.state().is_in_errhandler = false;
            }
            _ => {}
        }
    }
}

impl FrontEnd<'_> {
    /// The communicator whose handler gets an error that has no object of its own.
    pub fn comm_for_errors(&self) -> Comm {
        self.0.state().comm_for_errors()
    }
}

impl World {
    pub(super) fn predefine_errhandlers(&mut self) {
        for (constant, reaction) in [
            (Errhandler::RETURN, Reaction::Return),
            (Errhandler::FATAL, Reaction::Abort),
            (Errhandler::ABORT, Reaction::Abort),
        ] {
            let created = self.create_errhandler(reaction, Holder::Permanent);
            debug_assert_eq!(created, Ok(constant));
        }
    }

    pub(crate) fn inherit_errhandler(&mut self, parent: Comm, child: Comm) -> Result<()> {
        let inherited = self.comm(parent)?.cache.as_ref().and_then(|cache| cache.errhandler);
        inherited.map_or(Ok(()), |(errhandler, _)| self.set_errhandler(Subject::Comm(child), errhandler))
    }

    /// Keeps the handler of a failed request's communicator for the call that collects it, which may end both.
    #[cold]
    pub(super) fn note_failed_request(&mut self, request: Request) {
        if self.ledger.holder(request.0) != Some(Holder::Program)
            || self.failed_requests.contains_key(&self.caller())
        {
            return;
        }
        let held = self.handling(ErrorsTo::Request(request)).and_then(|(errhandler, subject)| {
            Some((self.acquire::<ErrhandlerState>(errhandler, Holder::Rank).ok()?, subject))
        });
        self.failed_requests.insert(self.caller(), held);
    }

    /// MPI 3 names the world, and MPI 4 `MPI_COMM_SELF`. So it is the world, unless only the other lets the run go on.
    fn comm_for_errors(&self) -> Comm {
        let aborts = |comm: Comm| {
            let cache = self.ledger.target(comm.0).and_then(|id| self.state::<CommState>(id)?.cache.as_ref());
            let handler = cache
                .and_then(|cache| self.state::<ErrhandlerState>(self.ledger.target(cache.errhandler?.0)?));
            handler.map(|handler| matches!(handler.reaction, Reaction::Abort))
        };
        let rank = &self.ranks[self.caller() as usize];
        match rank.comm_self {
            Some(own) if aborts(rank.world) == Some(true) && aborts(own) == Some(false) => own,
            _ => rank.world,
        }
    }

    fn handling(&self, errors_to: ErrorsTo) -> Handling {
        let id = |reference: Ref| self.ledger.target(reference);
        let of_comm = |comm: Ref| Some(&self.state::<CommState>(id(comm)?)?.cache);
        let of_request = |id: ObjectId| of_comm(self.state::<RequestState>(id)?.comm);
        let cache = match errors_to {
            ErrorsTo::World => None,
            ErrorsTo::Win(win) => id(win.0).and_then(|id| Some(&self.state::<WinState>(id)?.cache)),
            ErrorsTo::Comm(comm) => of_comm(comm.0),
            ErrorsTo::Request(request) => id(request.0).and_then(of_request),
        };
        cache.or_else(|| of_comm(self.comm_for_errors().0))?.as_ref()?.errhandler
    }

    fn create_errhandler(&mut self, reaction: Reaction, holder: Holder) -> Result<Errhandler> {
        let handle = self.create(ErrhandlerState { original: Ref::NULL, reaction }, holder);
        self.get::<ErrhandlerState>(handle)?.original = handle;
        Ok(Errhandler::created_as(handle))
    }

    fn set_errhandler(&mut self, subject: Subject, errhandler: Ref) -> Result<()> {
        self.existing_cache(subject)?;
        if matches!(self.get::<ErrhandlerState>(errhandler)?.reaction, Reaction::Call(kind, _) if kind != subject.kind())
        {
            return Err(Error::Arg);
        }
        let held = self.acquire::<ErrhandlerState>(errhandler, self.cache_holder(subject))?;
        let replaced = self.cache(subject)?.errhandler.replace((held, subject));
        self.release(Kind::Errhandler, replaced.map(|(held, _)| held));
        Ok(())
    }

    fn errhandler_of(&mut self, subject: Subject) -> Result<Errhandler> {
        let set = self.existing_cache(subject)?.and_then(|cache| cache.errhandler);
        let held = set.map_or(Errhandler::RETURN.reference, |(held, _)| held);
        let original = self.get::<ErrhandlerState>(held)?.original;
        Ok(Errhandler { reference: self.acquire::<ErrhandlerState>(held, Holder::Program)?, original })
    }
}
