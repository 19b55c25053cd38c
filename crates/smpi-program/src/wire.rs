//! The messages between the simulator and `c/channel.c`, in the machine's own byte order.
//!
//! A rank sends a *batch*: the calls that it has queued, and one that it waits for. It is sent *replies*: any number of
//! callbacks, each of which it ends with a batch, and then the answer.

use bytemuck::pod_read_unaligned;
use smpi_calls::MOST_ARGUMENTS;

/// Numbers that name no function.
pub(crate) const HELLO: u16 = 0xff00;
pub(crate) const RETURN: u16 = 0xff01;
pub(crate) const CRASH: u16 = 0xff02;
pub(crate) const EXIT: u16 = 0xff03;
pub(crate) const SLEEP: u16 = 0xff04;
/// The end of a step, where all ranks meet for the growth check. Only a rank in memory sends it.
pub(crate) const CHECKPOINT: u16 = 0xff05;

const HEAD_BYTES: usize = 16;

/// One call or notice of a batch.
pub(crate) struct Packet<'a> {
    pub(crate) function: u16,
    pub(crate) stack: u32,
    /// In a queued call, the handle that it has been told it created. In any other, whether it needs more numbers.
    pub(crate) handle: i32,
    pub(crate) arguments: [i64; MOST_ARGUMENTS],
    /// A call's attachments, or what a callback gives back.
    pub(crate) payload: &'a [u8],
}

/// The arguments of [`HELLO`], a rank's first packet.
pub(crate) struct Hello {
    pub(crate) pid: i32,
    /// The `errno` from opening its record, or 0.
    pub(crate) record_error: i32,
    /// The address of sixteen spare `int`s.
    pub(crate) attribute_room: u64,
    /// `MPI_UNWEIGHTED`.
    pub(crate) unweighted: u64,
}

/// What the simulator can have a process do. The words of each are in the order given.
#[derive(Clone, Copy)]
pub(crate) enum Reply {
    /// Result, flags, first new number for handles, how many.
    Answer,
    /// A function and up to four arguments.
    Call,
    /// Function, handle, keyval, extra state, value. Gives back the code, the new value and the flag.
    CopyAttribute,
    /// Function, handle, code. Not a callback: the process calls it once it has the answer, which follows.
    HandleError,
    /// Function, extra state. The payload is the status.
    Query,
    /// Function, datatype, count, where the first byte lies, where in the payload the right operand starts.
    Reduce,
    /// Function, buffer, datatype, count, position, extra state. The payload is the data as a file has it.
    Convert,
    /// Bytes.
    Allocate,
    /// Address.
    Release,
    /// Bytes. The payload is the file's path.
    Map,
    /// Address, bytes.
    Unmap,
    /// Not a callback: the payload is attachments to copy into memory before the reply that follows.
    Write,
}

pub(crate) const MAY_QUEUE: i64 = 1;
pub(crate) const HAS_CALLBACKS: i64 = 2;
/// Errors return to the program, so only a call that is sure to succeed may be queued.
pub(crate) const MAY_QUEUE_IF_SURE: i64 = 4;

impl<'a> Packet<'a> {
    /// Takes the first packet off `batch`. `None` if a stray write has damaged it.
    #[inline]
    pub(crate) fn take(batch: &mut &'a [u8]) -> Option<Packet<'a>> {
        let [bytes, stack, _, handle]: [u32; 4] = pod_read_unaligned(batch.get(..HEAD_BYTES)?);
        let [function, count]: [u16; 2] = pod_read_unaligned(&batch[8..12]);
        let body = batch.split_off(..bytes as usize)?.get(HEAD_BYTES..)?;
        let (words, payload) = body.split_at_checked(usize::from(count) * 8)?;
        let mut arguments = [0; MOST_ARGUMENTS];
        bytemuck::bytes_of_mut(&mut arguments).get_mut(..words.len())?.copy_from_slice(words);
        Some(Packet { function, stack, handle: handle as i32, arguments, payload })
    }

    /// Adds it to `batch`, as `channel.c` does.
    pub(crate) fn add_to(&self, batch: &mut Vec<u8>) {
        let arguments = bytemuck::bytes_of(&self.arguments);
        let bytes = HEAD_BYTES + arguments.len() + self.payload.len();
        batch.extend(bytemuck::bytes_of(&[bytes as u32, self.stack]));
        batch.extend(bytemuck::bytes_of(&[self.function, MOST_ARGUMENTS as u16]));
        batch.extend([&self.handle.to_ne_bytes(), arguments, self.payload].concat());
    }
}

impl Hello {
    pub(crate) fn of(packet: &Packet) -> Hello {
        let [pid, record_error, attribute_room, unweighted, ..] = packet.arguments;
        Hello {
            pid: pid as i32,
            record_error: record_error as i32,
            attribute_room: attribute_room as u64,
            unweighted: unweighted as u64,
        }
    }
}

pub(crate) fn attach(payload: &mut Vec<u8>, address: u64, bytes: &[u8]) {
    payload.extend_from_slice(bytemuck::bytes_of(&[address, bytes.len() as u64]));
    payload.extend_from_slice(bytes);
    payload.resize(payload.len().next_multiple_of(8), 0);
}

/// The address and bytes of each attachment in a payload.
pub(crate) fn attachments(mut payload: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        let [address, length]: [u64; 2] = pod_read_unaligned(payload.split_off(..16)?);
        let padded = payload.split_off(..(length as usize).checked_next_multiple_of(8)?)?;
        Some((address, &padded[..length as usize]))
    })
}

impl Reply {
    /// What goes before a payload of `bytes`.
    pub(crate) fn head(self, words: &[i64], bytes: usize) -> [i64; 8] {
        let mut head = [self as i64, bytes as i64, 0, 0, 0, 0, 0, 0];
        head[2..][..words.len()].copy_from_slice(words);
        head
    }
}
