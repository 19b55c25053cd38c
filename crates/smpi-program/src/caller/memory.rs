//! Reads and writes through a call's pointers. A null one is an error of the call, and a wild one ends the run.

use bytemuck::Pod;
use smpi_calls::{Integers, Pointer, constants as c};
use smpi_core::front_end::AddressSpace;

use super::{Caller, INVALID_ARGUMENT, Result, Stop, counted, natural, peer_of};

/// Longer than any path, key or value.
const LONGEST_STRING: usize = 1 << 16;
/// A read of a string never crosses one of these boundaries, past which memory may end.
pub(crate) const STRING_STEP: u64 = 256;
/// An array is read in pieces, so that a wild length meets the end of memory before it has been allocated.
const ARRAY_STEP: usize = 1 << 20;

impl Caller<'_> {
    pub(crate) fn read<T: Pod>(&self, from: Pointer<T>) -> Result<T> {
        let mut value = T::zeroed();
        self.read_into(from.address, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
    }

    pub(crate) fn array<T: Pod>(&self, from: Pointer<T>, length: usize) -> Result<Vec<T>> {
        let mut values = Vec::new();
        while let done = values.len()
            && done < length
        {
            values.resize(length.min(done + ARRAY_STEP), T::zeroed());
            let address = from.address.wrapping_add((done * size_of::<T>()) as u64);
            self.read_into(address, bytemuck::cast_slice_mut(&mut values[done..]))?;
        }
        Ok(values)
    }

    pub(crate) fn counts(&self, from: impl Into<Integers>, length: usize) -> Result<Vec<usize>> {
        self.offsets(from, length)?.into_iter().map(counted).collect()
    }

    pub(crate) fn peers(&self, from: Pointer<i32>, length: usize) -> Result<Vec<usize>> {
        Ok(self.array(from, length)?.into_iter().map(peer_of).collect())
    }

    /// An array of integers, each widened.
    pub(crate) fn offsets(&self, from: impl Into<Integers>, length: usize) -> Result<Vec<i64>> {
        let Integers { address, is_large } = from.into();
        if is_large {
            return self.array(Pointer::new(address), length);
        }
        Ok(self.array::<i32>(Pointer::new(address), length)?.into_iter().map(i64::from).collect())
    }

    pub(crate) fn string(&self, from: Pointer<u8>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string_bytes(from)?).into_owned())
    }

    pub(crate) fn string_bytes(&self, from: Pointer<u8>) -> Result<Vec<u8>> {
        let attached = self.process.memory.with_attached(from.address, |bytes| Some(bytes.to_vec()));
        let mut bytes = attached.unwrap_or_default();
        while bytes.len() < LONGEST_STRING {
            if let Some(end) = bytes.iter().position(|&byte| byte == 0) {
                bytes.truncate(end);
                return Ok(bytes);
            }
            let next = from.address.wrapping_add(bytes.len() as u64);
            bytes.extend(self.array::<u8>(Pointer::new(next), (STRING_STEP - next % STRING_STEP) as usize)?);
        }
        Err(INVALID_ARGUMENT)
    }

    pub(crate) fn put<T: Pod>(&self, to: Pointer<T>, value: T) -> Result {
        self.write(to.address, &[value])
    }

    /// Writes `MPI_UNDEFINED` if there is no value, or it does not fit.
    pub(crate) fn put_int(&self, to: impl Into<Integers>, value: impl Into<Option<usize>>) -> Result {
        let Integers { address, is_large } = to.into();
        let value = value.into().and_then(|value| i64::try_from(value).ok()).unwrap_or(c::UNDEFINED.into());
        if is_large {
            self.write(address, &[value])
        } else {
            self.write(address, &[i32::try_from(value).unwrap_or(c::UNDEFINED)])
        }
    }

    pub(crate) fn put_flag(&self, to: Pointer<i32>, flag: bool) -> Result {
        self.put(to, flag.into())
    }

    pub(crate) fn put_all<T: Pod>(&self, to: Pointer<T>, values: impl IntoIterator<Item = T>) -> Result {
        self.write(to.address, &Vec::from_iter(values))
    }

    /// Writes at most `longest` bytes of `text` and a terminator, and returns how many that was.
    pub(crate) fn put_string(&self, to: Pointer<u8>, text: &str, longest: usize) -> Result<i32> {
        let kept = &text.as_bytes()[..text.len().min(longest)];
        self.write(to.address, &[kept, &[0]].concat()).map(|()| kept.len() as i32)
    }

    /// Writes a string into an array of `capacity`, and then its length.
    pub(crate) fn put_string_and_length(
        &self,
        to: Pointer<u8>,
        length: Pointer<i32>,
        text: &str,
        capacity: i32,
    ) -> Result {
        self.put(length, self.put_string(to, text, capacity as usize - 1)?)
    }

    /// Writes as much of `text` as `length` has room for, and then sets `length` to the room that all of it needs.
    pub(crate) fn put_sized_string(&self, to: Pointer<u8>, length: Pointer<i32>, text: &str) -> Result {
        if let Some(longest) = natural(self.read(length)?, c::ERR_ARG)?.checked_sub(1) {
            self.put_string(to, text, longest)?;
        }
        self.put_int(length, text.len() + 1)
    }

    pub(crate) fn write<T: Pod>(&self, address: u64, values: &[T]) -> Result {
        // The library has written a queued call's results itself.
        if self.queued.is_some() {
            return Ok(());
        }
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.process.memory.scatter(bytes, &[(address, bytes.len())]).map_err(|at| self.wild(at))
    }

    fn read_into(&self, address: u64, bytes: &mut [u8]) -> Result {
        self.process.memory.gather(&[(address, bytes.len())], bytes).map_err(|at| self.wild(at))
    }

    fn wild(&self, address: u64) -> Stop {
        match address {
            0 => INVALID_ARGUMENT,
            _ => self.fail(format!("{} was given a wild pointer: {address:#x}", self.name)),
        }
    }
}
