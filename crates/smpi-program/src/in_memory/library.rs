//! The rank's end of the link, which in a process is `channel.c`: it sends calls, and runs callbacks while it waits.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::ops::Range;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;

use bytemuck::Pod;
use smpi_calls::{Function, MOST_ARGUMENTS, Role, Shape, constants as c, functions};

use super::memory::{Array, Blocks};
use crate::caller::STRING_STEP;
use crate::wire::{self, Packet, Reply};

/// What a rank in memory calls MPI through.
#[derive(Clone)]
pub struct Mpi(Rc<Library>);

/// A function of the program. It takes C's arguments as words, of which those past its last are 0.
type Callback = dyn Fn(Mpi, [i64; 6]) -> Pin<Box<dyn Future<Output = i32>>>;

/// A reply, its words and its payload.
type Answer = (Reply, [i64; 6], Vec<u8>);

#[derive(Default)]
struct Library {
    rank: i32,
    size: i32,
    memory: Rc<Blocks>,
    /// Each has its position plus one as its address.
    callbacks: RefCell<Vec<Rc<Callback>>>,
    batch: RefCell<Vec<u8>>,
    replies: RefCell<VecDeque<Answer>>,
    may_queue: Cell<bool>,
    /// For the handles that queued calls create.
    numbers: RefCell<Range<i32>>,
}

impl Mpi {
    /// `MPI_UNWEIGHTED`.
    pub const UNWEIGHTED: i64 = 2;

    /// The rank in `MPI_COMM_WORLD`.
    pub fn rank(&self) -> i32 {
        self.0.rank
    }

    /// The size of `MPI_COMM_WORLD`.
    pub fn size(&self) -> i32 {
        self.0.size
    }

    /// Calls the function `name` with a word for each of its parameters, and gives what it returns.
    ///
    /// # Panics
    ///
    /// If the table has no such function, or it has another number of parameters.
    pub async fn call(&self, name: &str, arguments: &[i64]) -> i64 {
        let number = functions().iter().position(|function| function.name == name);
        let number = number.unwrap_or_else(|| panic!("there is no {name}"));
        let function = &functions()[number];
        assert_eq!(arguments.len(), function.parameters.len(), "the number of arguments of {name}");
        if self.0.may_queue.get() && is_simple_to_queue(function) {
            self.queue(number as u16, function, arguments);
            return c::SUCCESS.into();
        }
        self.ask(number as u16, arguments).await
    }

    /// Waits for every rank to get here, where the growth check looks at what is live. Forgets all callbacks.
    pub async fn end_step(&self) {
        self.0.callbacks.take();
        self.ask(wire::CHECKPOINT, &[]).await;
    }

    /// A copy of `values` in the rank's memory.
    pub fn array<T: Pod>(&self, values: &[T]) -> Array<T> {
        Array::new(&self.0.memory, values)
    }

    /// A C string in the rank's memory.
    pub fn string(&self, text: &str) -> Array<u8> {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize((bytes.len() + 1).next_multiple_of(STRING_STEP as usize), 0);
        self.array(&bytes)
    }

    /// The `int` at `address`, which must be the rank's.
    pub fn read(&self, address: i64) -> i32 {
        let mut bytes = [0; 4];
        self.memory().read(address as u64, &mut bytes).expect("the address is the rank's");
        i32::from_ne_bytes(bytes)
    }

    /// Stores `value` at `address`, which must be the rank's.
    pub fn write<T: Pod>(&self, address: i64, value: T) {
        self.memory().write(address as u64, bytemuck::bytes_of(&value)).expect("the address is the rank's");
    }

    /// A pointer to `function`, good until the end of the step. It takes C's arguments as words.
    pub fn callback(&self, function: impl AsyncFn(&Mpi, [i64; 6]) -> i32 + 'static) -> i64 {
        let function = Rc::new(function);
        let mut callbacks = self.0.callbacks.borrow_mut();
        callbacks.push(Rc::new(move |mpi, words| {
            let function = Rc::clone(&function);
            Box::pin(async move { function(&mpi, words).await })
        }));
        callbacks.len() as i64
    }

    pub(super) fn new(rank: i32, size: i32) -> Mpi {
        Mpi(Rc::new(Library { rank, size, ..Library::default() }))
    }

    /// Gives the room that predefined attributes point into, which must outlive the calls.
    pub(super) async fn connect(&self) -> Array<i32> {
        let room = self.array(&[0; 16]);
        self.ask(wire::HELLO, &[0, 0, room.address(), Mpi::UNWEIGHTED]).await;
        room
    }

    pub(super) fn memory(&self) -> &Blocks {
        &self.0.memory
    }

    pub(super) fn take_batch(&self) -> Vec<u8> {
        self.0.batch.take()
    }

    pub(super) fn deliver(&self, reply: Reply, words: &[i64], payload: Vec<u8>) {
        self.0.replies.borrow_mut().push_back((reply, padded(words), payload));
    }

    fn add_packet(&self, function: u16, handle: i32, words: &[i64], payload: &[u8]) {
        let arguments: [i64; MOST_ARGUMENTS] = padded(words);
        Packet { function, stack: 0, handle, arguments, payload }.add_to(&mut self.0.batch.borrow_mut());
    }

    /// Copies the handles that the call reads, and writes those that it creates and frees.
    fn queue(&self, number: u16, function: &Function, arguments: &[i64]) {
        let mut created = 0;
        let mut attachments = Vec::new();
        for (parameter, &address) in function.parameters.iter().zip(arguments) {
            let (Shape::Pointer, Some(null)) = (parameter.shape, parameter.kind.and_then(c::null_handle))
            else {
                continue;
            };
            if parameter.role == Role::Creates {
                let number = self.0.numbers.borrow_mut().next().expect("numbers are left");
                self.0.may_queue.set(!self.0.numbers.borrow().is_empty());
                created = i32::MIN | null | number;
                self.write(address, created);
                continue;
            }
            wire::attach(&mut attachments, address as u64, &self.read(address).to_ne_bytes());
            if parameter.role == Role::Frees {
                self.write(address, null);
            }
        }
        self.add_packet(number, created, arguments, &attachments);
    }

    async fn ask(&self, function: u16, arguments: &[i64]) -> i64 {
        let needs_numbers = self.0.numbers.borrow().is_empty();
        self.add_packet(function, needs_numbers.into(), arguments, &[]);
        let mut error = None;
        let [result, flags, _, first, count, _] = loop {
            let next =
                poll_fn(|_| self.0.replies.borrow_mut().pop_front().map_or(Poll::Pending, Poll::Ready));
            match next.await {
                (Reply::Answer, words, _) => break words,
                (Reply::HandleError, words, _) => error = Some(words),
                (reply, words, payload) => {
                    let (results, payload) = self.act_on(reply, words, &payload).await;
                    self.add_packet(wire::RETURN, 0, &results, &payload);
                }
            }
        };
        if count > 0 {
            self.0.numbers.replace(first as i32..(first + count) as i32);
        }
        self.0.may_queue.set(flags & wire::MAY_QUEUE != 0 && !self.0.numbers.borrow().is_empty());
        if let Some([handler, handle, code, ..]) = error {
            let variables = self.array(&[handle, code]);
            self.run(handler, &[variables.address(), variables.address() + 8]).await;
        }
        result
    }

    /// The words and the payload that end a callback.
    async fn act_on(&self, reply: Reply, words: [i64; 6], payload: &[u8]) -> (Vec<i64>, Vec<u8>) {
        match (reply, words) {
            (Reply::Call, [function, arguments @ ..]) => (vec![self.run(function, &arguments).await], vec![]),
            (Reply::CopyAttribute, [function, object, keyval, extra, value, _]) => {
                let results = self.array(&[0i64; 2]);
                let arguments = [object, keyval, extra, value, results.address(), results.address() + 8];
                ([vec![self.run(function, &arguments).await], results.to_vec()].concat(), vec![])
            }
            (Reply::Query, [function, extra, ..]) => {
                let status = self.array(payload);
                (vec![self.run(function, &[extra, status.address()]).await], status.to_vec())
            }
            (Reply::Reduce, [function, datatype, count, start, right, _]) => {
                let operands = self.array(payload);
                let variables = self.array(&[count, datatype]);
                let left = operands.address() - start;
                self.run(function, &[left, left + right, variables.address(), variables.address() + 8]).await;
                (vec![], operands.to_vec().split_off(right as usize))
            }
            (Reply::Convert, [function, buffer, datatype, count, position, extra]) => {
                let stored = self.array(payload);
                let arguments = [buffer, datatype, count, stored.address(), position, extra];
                (vec![self.run(function, &arguments).await], stored.to_vec())
            }
            (Reply::Allocate | Reply::Map, [bytes, ..]) => {
                (vec![self.memory().allocate(vec![0; bytes as usize]) as i64], vec![])
            }
            (Reply::Release | Reply::Unmap, [address, ..]) => {
                self.memory().free(address as u64);
                (vec![], vec![])
            }
            (Reply::Answer | Reply::HandleError | Reply::Write, _) => unreachable!("it is no callback"),
        }
    }

    async fn run(&self, function: i64, arguments: &[i64]) -> i64 {
        let callback = Rc::clone(&self.0.callbacks.borrow()[function as usize - 1]);
        callback(self.clone(), padded(arguments)).await.into()
    }
}

/// Whether the table lets the call be queued outright, and it reads no memory but single handles.
fn is_simple_to_queue(function: &Function) -> bool {
    function.queued_if == Some("1")
        && function.parameters.iter().all(|parameter| match parameter.shape {
            Shape::Value => true,
            Shape::Pointer => parameter.kind.is_some() || parameter.role == Role::Out,
            Shape::Array(_) => false,
        })
}

fn padded<const LENGTH: usize>(words: &[i64]) -> [i64; LENGTH] {
    std::array::from_fn(|index| words.get(index).copied().unwrap_or(0))
}
