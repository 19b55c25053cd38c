//! Attribute keys and their callbacks.

use std::pin::Pin;
use std::rc::Rc;

use super::Subject;
use crate::ledger::{CallName, Holder, ObjectId, Ref};
use crate::mpi::rank::ErrorsTo;
use crate::{ANY_SOURCE, Comm, Datatype, Error, Kind, PROC_NULL, Rank, Result, Win};

/// An attribute key, for one of communicators, datatypes and windows.
///
/// After its free it still serves to get and delete the attributes that were set with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Keyval(pub(super) Key);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Invalid,
    /// A predefined attribute of every communicator, by its name and value.
    Constant(&'static str, u64),
    UniverseSize,
    Created {
        handle: Ref,
        object: ObjectId,
    },
}

impl Keyval {
    /// `MPI_KEYVAL_INVALID`.
    pub const INVALID: Keyval = Keyval(Key::Invalid);
    /// `MPI_TAG_UB`.
    pub const TAG_UB: Keyval = Keyval(Key::Constant("MPI_TAG_UB", i32::MAX as u64));
    /// `MPI_HOST`, which is [`PROC_NULL`].
    pub const HOST: Keyval = Keyval(Key::Constant("MPI_HOST", PROC_NULL as u64));
    /// `MPI_IO`, which is [`ANY_SOURCE`].
    pub const IO: Keyval = Keyval(Key::Constant("MPI_IO", ANY_SOURCE as u64));
    /// `MPI_WTIME_IS_GLOBAL`, which is 1.
    pub const WTIME_IS_GLOBAL: Keyval = Keyval(Key::Constant("MPI_WTIME_IS_GLOBAL", 1));
    /// `MPI_APPNUM`, which is 0.
    pub const APPNUM: Keyval = Keyval(Key::Constant("MPI_APPNUM", 0));
    /// `MPI_UNIVERSE_SIZE`, which is the size of the world.
    pub const UNIVERSE_SIZE: Keyval = Keyval(Key::UniverseSize);
}

type Callback<T> = Rc<dyn Fn(Rank, Subject, Keyval, u64) -> Pin<Box<dyn Future<Output = Result<T>>>>>;

#[derive(Clone)]
pub(crate) struct KeyvalState {
    /// The kind of object that it is for.
    pub(super) kind: Kind,
    pub(super) copy: Callback<Option<u64>>,
    pub(super) delete: Callback<()>,
}

macro_rules! calls {
    ($($variant:ident: $mpi_create:literal $create:ident, $mpi_free:literal $free:ident;)*) => {
        /// Callbacks are given the object, the key and the attribute's value. They may make MPI calls, and
        /// their error is that of the call that ran them. They may block only where that call is async.
        impl Rank {$(
            #[doc = concat!("`", $mpi_create, "`. `copy` gives the value for a duplicate, if it is to have one.")]
            #[track_caller]
            pub fn $create(
                &self,
                copy: impl AsyncFn(&Rank, $variant, Keyval, u64) -> Result<Option<u64>> + 'static,
                delete: impl AsyncFn(&Rank, $variant, Keyval, u64) -> Result<()> + 'static,
            ) -> Result<Keyval> {
                let handle = |subject| if let Subject::$variant(handle) = subject { Some(handle) } else { None };
                let (copy, delete) = (erase(handle, copy), erase(handle, delete));
                self.create_keyval(&$mpi_create, KeyvalState { kind: Kind::$variant, copy, delete })
            }

            #[doc = concat!("`", $mpi_free, "`. Attributes keep the key alive.")]
            #[track_caller]
            pub fn $free(&self, keyval: Keyval) -> Result<()> {
                self.free_keyval(&$mpi_free, keyval, Kind::$variant)
            }
        )*}
    };
}

calls! {
    Comm: "MPI_Comm_create_keyval" comm_create_keyval, "MPI_Comm_free_keyval" comm_free_keyval;
    Datatype: "MPI_Type_create_keyval" type_create_keyval, "MPI_Type_free_keyval" type_free_keyval;
    Win: "MPI_Win_create_keyval" win_create_keyval, "MPI_Win_free_keyval" win_free_keyval;
}

impl Rank {
    #[track_caller]
    fn create_keyval(&self, name: CallName, state: KeyvalState) -> Result<Keyval> {
        self.call(name, ErrorsTo::World, |world| {
            let (handle, object) = world.create_holding(Holder::Program, |_, _| Ok(state))?;
            Ok(Keyval(Key::Created { handle, object }))
        })
    }

    #[track_caller]
    fn free_keyval(&self, name: CallName, keyval: Keyval, kind: Kind) -> Result<()> {
        self.call(name, ErrorsTo::World, |world| {
            let Key::Created { handle, object } = keyval.0 else { return Err(Error::Keyval) };
            if world.state::<KeyvalState>(object).is_some_and(|state| state.kind != kind) {
                return Err(Error::Keyval);
            }
            world.check_free::<KeyvalState>(handle)?;
            world.release(Kind::Keyval, handle);
            Ok(())
        })
    }
}

fn erase<H: 'static, T>(
    handle_of: fn(Subject) -> Option<H>,
    callback: impl AsyncFn(&Rank, H, Keyval, u64) -> Result<T> + 'static,
) -> Callback<T> {
    let callback = Rc::new(callback);
    Rc::new(move |rank, subject, keyval, value| {
        let callback = Rc::clone(&callback);
        Box::pin(
            async move { callback(&rank, handle_of(subject).ok_or(Error::Keyval)?, keyval, value).await },
        )
    })
}
