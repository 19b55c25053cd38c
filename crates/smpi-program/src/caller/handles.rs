//! Looks up the handles that a call is given, and gives out and takes back those that it creates and frees.

use smpi_calls::Pointer;
use smpi_core::{Kind, Rank};

use super::{Caller, Result, Stop};
use crate::calls;
use crate::objects::{CHandle, Handle};
use crate::process::Process;

/// A variable of the program, and the handle in it.
#[derive(Clone, Copy)]
pub(crate) struct Variable<C> {
    pointer: Pointer<C>,
    pub(crate) handle: i32,
}

impl Caller<'_> {
    /// What `handle` stands for.
    pub(crate) fn get<C: CHandle>(&self, handle: C) -> Result<C::Object> {
        self.look_up(handle.into())
    }

    /// As `get`, for the calls that MPI lets use a handle after its free.
    pub(crate) fn get_even_if_freed<C: CHandle>(&self, handle: C) -> Result<C::Object> {
        let number: i32 = handle.into();
        let freed = || Handle::of(self.process.handles.borrow().freed(number.into())?);
        self.peek(number).or_else(freed).map_or_else(|| self.get(handle), Ok)
    }

    /// As `get`, for a handle that was read from memory.
    pub(crate) fn look_up<H: Handle>(&self, handle: i32) -> Result<H> {
        self.peek(handle).ok_or(Stop::Invalid(H::INVALID))
    }

    /// What `handle` stands for, if it is live or predefined.
    pub(crate) fn peek<H: Handle>(&self, handle: i32) -> Option<H> {
        let live = self.process.handles.borrow().get(handle.into());
        live.map_or_else(|| H::predefined(handle, self.rank, self.process), H::of)
    }

    /// An array of handles, none of them looked up.
    pub(crate) fn handles<C: CHandle>(&self, from: Pointer<C>, length: usize) -> Result<Vec<i32>> {
        self.array(Pointer::new(from.address), length)
    }

    /// The variable, for [`Caller::retire`] once the core has freed its object, and that object.
    pub(crate) fn variable<C: CHandle>(&self, pointer: Pointer<C>) -> Result<(Variable<C>, C::Object)> {
        let handle = self.read(Pointer::new(pointer.address))?;
        Ok((Variable { pointer, handle }, self.look_up(handle)?))
    }

    /// What the handle at `pointer` stands for.
    pub(crate) fn pointee<C: CHandle>(&self, pointer: Pointer<C>) -> Result<C::Object> {
        Ok(self.variable(pointer)?.1)
    }

    /// Gives the program a handle to `object`.
    pub(crate) fn create<C: CHandle>(&self, to: Pointer<C>, object: C::Object) -> Result {
        self.put_handle(to, self.register(object))
    }

    pub(crate) fn create_or_null<C: CHandle>(&self, to: Pointer<C>, object: Option<C::Object>) -> Result {
        self.put_handle(to, object.map_or(C::Object::NULL, |object| self.register(object)))
    }

    /// A new handle to `object`, unless that is predefined.
    pub(crate) fn register<H: Handle>(&self, object: H) -> i32 {
        object.as_predefined(self.rank, self.process).unwrap_or_else(|| {
            let handle = self.queued.unwrap_or_else(|| self.process.handles.borrow_mut().new_handle(H::NULL));
            self.register_as(handle, object);
            calls::pass_on_session(self, handle, object.wrap());
            handle
        })
    }

    pub(crate) fn register_as<H: Handle>(&self, handle: i32, object: H) {
        self.process.handles.borrow_mut().insert(handle.into(), object.wrap());
    }

    pub(crate) fn put_handle<C: CHandle>(&self, to: Pointer<C>, handle: i32) -> Result {
        // A file handle is as wide as a pointer.
        if C::Object::KIND == Kind::File {
            self.write(to.address, &[i64::from(handle)])
        } else {
            self.write(to.address, &[handle])
        }
    }

    /// Frees the object whose handle is at `pointer`, and then the handle.
    pub(crate) fn free<C: CHandle>(
        &self,
        pointer: Pointer<C>,
        free: impl FnOnce(C::Object) -> smpi_core::Result<()>,
    ) -> Result {
        let (variable, object) = self.variable(pointer)?;
        free(object)?;
        self.retire(variable)
    }

    /// Takes the handle back, and sets the variable to null.
    pub(crate) fn retire<C: CHandle>(&self, Variable { pointer, handle }: Variable<C>) -> Result {
        self.forget(handle.into());
        calls::forget_session_of(self, handle);
        self.put_handle(pointer, C::Object::NULL)
    }

    pub(crate) fn forget(&self, handle: i64) {
        self.process.handles.borrow_mut().remove(handle);
    }
}

/// The C handle of an object that the core gives to a callback.
pub(crate) fn handle_of<H: Handle>(object: H, rank: &Rank, process: &Process) -> i64 {
    let own = || process.handles.borrow().handle_of(object.wrap());
    object.as_predefined(rank, process).map(i64::from).or_else(own).unwrap_or(H::NULL.into())
}
