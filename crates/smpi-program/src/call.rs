//! One call from a process: takes its arguments in the table's order, and writes its results.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::LazyLock;

use bytemuck::Pod;
use smpi_core::front_end::{AddressSpace, FrontEnd};
use smpi_core::{ANY_SOURCE, Buf, Datatype, Error, Kind, PROC_NULL, ROOT, Rank};

use crate::codes::code_of;
use crate::constants as c;
use crate::handles::Freed;
use crate::objects::Handle;
use crate::process::Process;
use crate::wire::Message;
use smpi_calls::{Function, Role, functions};

/// Longer than any path, key or value.
const LONGEST_STRING: usize = 1 << 16;
/// A read of a string never crosses one of these boundaries, past which memory may end.
const STRING_STEP: u64 = 256;
/// An array is read in pieces, so that a wild length meets the end of memory before it has been allocated.
const ARRAY_STEP: usize = 1 << 20;

pub(crate) struct Call<'a> {
    pub(crate) rank: &'a Rank,
    pub(crate) process: &'a Rc<Process>,
    pub(crate) function: &'static Function,
    pub(crate) name: &'static &'static str,
    pub(crate) stack: u32,
    pub(crate) arguments: &'a [i64],
    /// If it was queued, the handle that the library has written as its result.
    queued: Option<i32>,
    next: Cell<usize>,
    /// What it returns if it succeeds.
    pub(crate) result: Cell<i64>,
}

/// Why a call did not succeed.
#[derive(Clone, Copy)]
pub(crate) enum Stop {
    /// An error code that has been through its error handler.
    Handled(i32),
    /// One that has yet to be.
    Invalid(i32),
    /// The run has failed.
    Halt,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Handled(code_of(error))
    }
}

/// A buffer's three arguments, which are not looked at where they do not matter.
#[derive(Clone, Copy)]
pub(crate) struct RawBuf {
    pub(crate) address: u64,
    pub(crate) count: i32,
    pub(crate) datatype: i32,
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        rank: &'a Rank,
        process: &'a Rc<Process>,
        message: &'a Message,
        is_queued: bool,
    ) -> Option<Self> {
        static NAMES: LazyLock<Vec<&str>> =
            LazyLock::new(|| functions().iter().map(|it| &*it.name).collect());
        let function = functions().get(usize::from(message.function))?;
        Some(Call {
            rank,
            process,
            function,
            name: &NAMES[usize::from(message.function)],
            stack: message.stack,
            arguments: &message.arguments[..function.parameters.len()],
            queued: is_queued.then_some(message.handle),
            next: Cell::new(0),
            result: Cell::new(0),
        })
    }

    /// Makes the last argument the next.
    pub(crate) fn skip_to_last(&self) {
        self.next.set(self.arguments.len() - 1);
    }

    pub(crate) fn word(&self) -> i64 {
        self.arguments[self.next.replace(self.next.get() + 1)]
    }

    pub(crate) fn int(&self) -> i32 {
        self.word() as i32
    }

    pub(crate) fn address(&self) -> u64 {
        self.word() as u64
    }

    pub(crate) fn count(&self) -> Result<usize> {
        counted(self.word())
    }

    /// A number that is an error of class `class` if it is negative.
    pub(crate) fn natural(&self, class: i32) -> Result<usize> {
        self.word().try_into().map_err(|_| Stop::Invalid(class))
    }

    pub(crate) fn peer(&self) -> usize {
        peer_of(self.int())
    }

    pub(crate) fn get<H: Handle>(&self) -> Result<H> {
        self.look_up(self.int())
    }

    pub(crate) fn raw_buf(&self) -> RawBuf {
        RawBuf { address: self.address(), count: self.int(), datatype: self.int() }
    }

    pub(crate) fn buf(&self) -> Result<Buf> {
        self.resolve(self.raw_buf())
    }

    pub(crate) fn resolve(&self, RawBuf { address, count, datatype }: RawBuf) -> Result<Buf> {
        if is_in_place(address) {
            return Ok(Buf::IN_PLACE);
        }
        Ok(self.at(address).typed(counted(count)?, self.look_up(datatype)?))
    }

    /// No elements at `address`.
    pub(crate) fn at(&self, address: u64) -> Buf {
        if is_in_place(address) { Buf::IN_PLACE } else { self.process.origin.moved_by(address as i64) }
    }

    pub(crate) fn bytes_at(&self, address: u64, bytes: usize) -> Buf {
        self.at(address).typed(bytes, Datatype::BYTE)
    }

    pub(crate) fn array<T: Pod>(&self, length: usize) -> Result<Vec<T>> {
        self.read_array(self.address(), length)
    }

    pub(crate) fn counts(&self, length: usize) -> Result<Vec<usize>> {
        self.array::<i32>(length)?.into_iter().map(counted).collect()
    }

    pub(crate) fn peers(&self, length: usize) -> Result<Vec<usize>> {
        Ok(self.array(length)?.into_iter().map(peer_of).collect())
    }

    pub(crate) fn read<T: Pod>(&self, address: u64) -> Result<T> {
        let mut value = T::zeroed();
        self.read_into(address, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
    }

    pub(crate) fn read_array<T: Pod>(&self, address: u64, length: usize) -> Result<Vec<T>> {
        let mut values = Vec::new();
        while let done = values.len()
            && done < length
        {
            values.resize(length.min(done + ARRAY_STEP), T::zeroed());
            let from = address.wrapping_add((done * size_of::<T>()) as u64);
            self.read_into(from, bytemuck::cast_slice_mut(&mut values[done..]))?;
        }
        Ok(values)
    }

    pub(crate) fn string(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string_bytes()?).into_owned())
    }

    pub(crate) fn string_bytes(&self) -> Result<Vec<u8>> {
        let address = self.address();
        let mut bytes =
            self.process.memory.with_attached(address, |bytes| Some(bytes.to_vec())).unwrap_or_default();
        while bytes.len() < LONGEST_STRING {
            if let Some(end) = bytes.iter().position(|&byte| byte == 0) {
                bytes.truncate(end);
                return Ok(bytes);
            }
            let from = address.wrapping_add(bytes.len() as u64);
            bytes.extend(self.read_array::<u8>(from, (STRING_STEP - from % STRING_STEP) as usize)?);
        }
        Err(Stop::Invalid(c::ERR_ARG))
    }

    /// Writes through the next argument.
    pub(crate) fn put<T: Pod>(&self, value: T) -> Result {
        self.write(self.address(), &[value])
    }

    /// Writes an `int`, which is `MPI_UNDEFINED` if there is none or it does not fit.
    pub(crate) fn put_int<T: TryInto<i32>>(&self, value: impl Into<Option<T>>) -> Result {
        self.put(value.into().and_then(|value| value.try_into().ok()).unwrap_or(c::UNDEFINED))
    }

    pub(crate) fn put_flag(&self, flag: bool) -> Result {
        self.put(i32::from(flag))
    }

    pub(crate) fn put_ints(&self, values: impl IntoIterator<Item = i32>) -> Result {
        self.write(self.address(), &values.into_iter().collect::<Vec<_>>())
    }

    /// Writes at most `longest` bytes of `text` and a terminator, and returns how many that was.
    pub(crate) fn put_string(&self, text: &str, longest: usize) -> Result<i32> {
        let kept = &text.as_bytes()[..text.len().min(longest)];
        self.write(self.address(), &[kept, &[0]].concat()).map(|()| kept.len() as i32)
    }

    /// Writes a string into an array of `capacity`, and then its length.
    pub(crate) fn put_string_and_length(&self, text: &str, capacity: i32) -> Result {
        self.put(self.put_string(text, capacity as usize - 1)?)
    }

    pub(crate) fn write<T: Pod>(&self, address: u64, values: &[T]) -> Result {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        if self.queued.is_some() {
            return Ok(());
        }
        self.process.memory.scatter(bytes, &[(address, bytes.len())]).map_err(|at| self.wild(at))
    }

    /// Gives the program a handle to `object`, through the next argument.
    pub(crate) fn create<H: Handle>(&self, object: H) -> Result {
        self.write_handle::<H>(self.address(), self.register(object))
    }

    pub(crate) fn create_or_null<H: Handle>(&self, object: Option<H>) -> Result {
        self.write_handle::<H>(self.address(), object.map_or(H::NULL, |object| self.register(object)))
    }

    /// Writes the last argument after an error too, since programs go on to compare it with the null handle.
    pub(crate) fn create_unless_failed<H: Handle>(&self, created: Result<Option<H>>) -> Result {
        self.skip_to_last();
        self.create_or_null(created.unwrap_or(None)).and(created.map(drop))
    }

    /// A new handle to `object`, unless that is predefined.
    pub(crate) fn register<H: Handle>(&self, object: H) -> i32 {
        object.as_predefined(self.rank, self.process).unwrap_or_else(|| {
            let handle = self.queued.unwrap_or_else(|| self.process.handles.borrow_mut().new_handle(H::NULL));
            self.register_as(handle, object);
            handle
        })
    }

    pub(crate) fn register_as<H: Handle>(&self, handle: i32, object: H) {
        self.process.handles.borrow_mut().insert(handle.into(), object.wrap(), self.name, self.stack);
    }

    /// The handle that the next argument points to, for [`Call::retire`] once the core has freed its object.
    pub(crate) fn pointee<H: Handle>(&self) -> Result<(Pointee, H)> {
        let address = self.address();
        let handle = self.read(address)?;
        Ok((Pointee { address, handle }, self.look_up(handle)?))
    }

    pub(crate) fn retire<H: Handle>(&self, Pointee { address, handle }: Pointee) -> Result {
        self.forget(handle.into());
        self.write_handle::<H>(address, H::NULL)
    }

    /// Frees the handle that the next argument points to.
    pub(crate) fn free<H: Handle>(&self, free: impl FnOnce(H) -> smpi_core::Result<()>) -> Result {
        let (pointee, object) = self.pointee()?;
        free(object)?;
        self.retire::<H>(pointee)
    }

    pub(crate) fn forget(&self, handle: i64) {
        self.process.handles.borrow_mut().remove(handle, self.name, self.stack);
    }

    pub(crate) fn look_up<H: Handle>(&self, handle: i32) -> Result<H> {
        self.peek(handle).ok_or_else(|| {
            if self.process.handles.borrow().was_given_out(handle, H::NULL) {
                self.report_stale(handle.into(), H::KIND);
            }
            Stop::Invalid(H::INVALID)
        })
    }

    /// As `look_up`, for the calls that MPI lets use a handle after its free.
    pub(crate) fn look_up_even_if_freed<H: Handle>(&self, handle: i32) -> Result<H> {
        let freed = || H::of(self.process.handles.borrow().freed(handle.into())?.entry.object);
        self.peek(handle).or_else(freed).map_or_else(|| self.look_up(handle), Ok)
    }

    /// What `handle` stands for, with no report if it is stale.
    pub(crate) fn peek<H: Handle>(&self, handle: i32) -> Option<H> {
        let live = self.process.handles.borrow().get(handle.into());
        live.map_or_else(|| H::predefined(handle, self.rank, self.process), H::of)
    }

    pub(crate) fn report_stale(&self, handle: i64, kind: Kind) {
        let frees = self.function.parameters.iter().any(|it| it.role == Role::Frees && it.kind == Some(kind));
        let handles = self.process.handles.borrow();
        let notes = handles.freed(handle).map(|Freed { entry, call, stack, .. }| {
            let source = &handles.sources[entry.source];
            [("created", source.stack, source.call), ("freed", stack, call)]
        });
        let message = if frees { "double free" } else { "use after free" };
        FrontEnd(self.rank).report_misuse(kind, message, notes.as_ref().map_or(&[], |notes| notes));
    }

    /// Ends the run, with this call as the place of its failure.
    pub(crate) fn fail(&self, message: impl Into<String>) -> Stop {
        self.process.fail(self.stack, message);
        Stop::Halt
    }

    pub(crate) fn unsupported(&self, what: &str) -> Stop {
        self.fail(format!(
            "{}{what} is not supported by the simulator; `smpi watch` checks a run on a real MPI",
            self.name
        ))
    }

    fn write_handle<H: Handle>(&self, address: u64, handle: i32) -> Result {
        // A file handle is as wide as a pointer.
        if H::KIND == Kind::File {
            self.write(address, &[i64::from(handle)])
        } else {
            self.write(address, &[handle])
        }
    }

    fn read_into(&self, address: u64, bytes: &mut [u8]) -> Result {
        self.process.memory.gather(&[(address, bytes.len())], bytes).map_err(|at| self.wild(at))
    }

    fn wild(&self, address: u64) -> Stop {
        match address {
            0 => Stop::Invalid(c::ERR_ARG),
            _ => self.fail(format!("{} was given a wild pointer: {address:#x}", self.name)),
        }
    }
}

/// A handle, and the variable that holds it.
#[derive(Clone, Copy)]
pub(crate) struct Pointee {
    address: u64,
    pub(crate) handle: i32,
}

pub(crate) fn is_in_place(address: u64) -> bool {
    address == u64::MAX
}

pub(crate) fn counted(count: impl TryInto<usize>) -> Result<usize> {
    count.try_into().map_err(|_| Stop::Invalid(c::ERR_COUNT))
}

/// Any other negative rank becomes one that is past every communicator's end.
pub(crate) fn peer_of(rank: i32) -> usize {
    match rank {
        c::ANY_SOURCE => ANY_SOURCE,
        c::PROC_NULL => PROC_NULL,
        c::ROOT => ROOT,
        _ => rank as u32 as usize,
    }
}

pub(crate) fn rank_of(peer: usize) -> i32 {
    match peer {
        ANY_SOURCE => c::ANY_SOURCE,
        PROC_NULL => c::PROC_NULL,
        _ => peer as i32,
    }
}

/// The C handle of an object that the core gives to a callback.
pub(crate) fn handle_of<H: Handle>(object: H, rank: &Rank, process: &Process) -> i64 {
    let own = || process.handles.borrow().handle_of(object.wrap());
    object.as_predefined(rank, process).map(i64::from).or_else(own).unwrap_or(H::NULL.into())
}
