//! How a file stores the data of a buffer: as memory does, in `external32`, or as the program's own functions say.

use std::collections::BTreeMap;
use std::rc::Rc;

use smpi_calls::{Buffer, Pointer, arguments, constants as c};
use smpi_core::{Buf, Datatype};

use crate::caller::{Caller, INVALID_ARGUMENT, Result, Stop};
use crate::calls::datatypes::{Recipe, external};
use crate::calls::environment::{allocate, release};
use crate::serve::callback;
use crate::wire::Reply;

const CONVERSION_FAILED: Stop = Stop::Invalid(c::ERR_CONVERSION);

/// Those that the program has registered.
#[derive(Default)]
pub(in crate::calls) struct Representations(Vec<Rc<Registered>>);

#[derive(Clone)]
pub(super) enum Representation {
    /// With the name that it was asked for by.
    Native(&'static str),
    External,
    Registered(Rc<Registered>),
}

/// A name, and the addresses of the program's functions for it. Without a conversion, bytes move as they are.
pub(super) struct Registered {
    name: String,
    read: u64,
    write: u64,
    extent: u64,
    extra: u64,
}

/// The bytes that a file gives each basic datatype, by handle.
type Sizes = BTreeMap<i32, usize>;

/// The buffer of a read or a write, as one representation stores it.
pub(super) struct Data {
    given: Buffer,
    buf: Buf,
    representation: Representation,
    /// Unless the representation is native.
    basics: Option<(Recipe, Sizes)>,
    pub(super) stored_bytes: usize,
}

/// The first few of a buffer's basic elements.
#[derive(Default)]
struct Prefix {
    elements: usize,
    bytes: usize,
    stored_bytes: usize,
}

pub(super) fn register(caller: &Caller, args: arguments::RegisterDatarep) -> Result {
    let name = caller.string(args.datarep)?;
    if !(1..c::MAX_DATAREP_STRING as usize).contains(&name.len()) || args.extent_fn == 0 {
        return Err(INVALID_ARGUMENT);
    }
    if Representation::named(caller, &name).is_ok() {
        return Err(Stop::Invalid(c::ERR_DUP_DATAREP));
    }
    let registered = Registered {
        name,
        read: args.read_fn,
        write: args.write_fn,
        extent: args.extent_fn,
        extra: args.extra_state,
    };
    caller.process.state.borrow_mut().representations.0.push(Rc::new(registered));
    Ok(())
}

impl Representation {
    pub(super) const NATIVE: Representation = Representation::Native("native");

    pub(super) fn named(caller: &Caller, name: &str) -> Result<Representation> {
        let predefined =
            [Representation::NATIVE, Representation::Native("internal"), Representation::External];
        let state = caller.process.state.borrow();
        let registered = || state.representations.0.iter().find(|known| known.name == name).cloned();
        let found = predefined.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        found
            .or_else(|| registered().map(Representation::Registered))
            .ok_or(Stop::Invalid(c::ERR_UNSUPPORTED_DATAREP))
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Representation::Native(name) => name,
            Representation::External => external::NAME,
            Representation::Registered(registered) => &registered.name,
        }
    }

    /// For each basic datatype of `recipe`. `None` if all is as in memory.
    pub(super) async fn sizes(&self, caller: &Caller<'_>, recipe: &Recipe) -> Result<Option<Sizes>> {
        if let Representation::Native(_) = self {
            return Ok(None);
        }
        let mut sizes = recipe.census(1);
        for (&handle, size) in &mut sizes {
            *size = match self {
                Representation::Registered(registered) => registered.extent_of(caller, handle).await?,
                _ => external::size_of_basic(caller, handle),
            };
        }
        Ok(Some(sizes))
    }
}

impl Registered {
    async fn extent_of(&self, caller: &Caller<'_>, handle: i32) -> Result<usize> {
        let variable = Pointer::<i64>::new(allocate(caller, size_of::<i64>())?);
        caller.put(variable, 0)?;
        let words = [self.extent as i64, handle.into(), variable.address as i64, self.extra as i64];
        let [code, ..] = callback(caller.rank, caller.process, Reply::Call, &words, &[]).await?.words;
        let extent = caller.read(variable)?;
        release(caller, variable.address)?;
        match extent {
            _ if code as i32 != c::SUCCESS => Err(CONVERSION_FAILED),
            1.. => Ok(extent as usize),
            _ if extent == i64::from(c::UNDEFINED) => Err(Stop::Invalid(c::ERR_VALUE_TOO_LARGE)),
            _ => Err(CONVERSION_FAILED),
        }
    }
}

impl Data {
    pub(super) async fn of(
        caller: &Caller<'_>,
        given: Buffer,
        representation: &Representation,
    ) -> Result<Data> {
        let buf = caller.buf(given)?;
        let mut data = Data {
            given,
            buf,
            representation: representation.clone(),
            basics: None,
            stored_bytes: buf.bytes(),
        };
        if !matches!(representation, Representation::Native(_)) {
            let recipe = Recipe::of(caller, buf.datatype())?;
            let sizes = representation.sizes(caller, &recipe).await?.unwrap_or_default();
            let add = |sum: usize, (handle, count): (i32, usize)| {
                sum.checked_add(count.checked_mul(sizes[&handle])?)
            };
            data.stored_bytes =
                recipe.census(buf.count()).into_iter().try_fold(0, add).ok_or(Stop::Invalid(c::ERR_COUNT))?;
            data.basics = Some((recipe, sizes));
        }
        Ok(data)
    }

    /// The bytes of data in memory.
    pub(super) fn bytes(&self) -> usize {
        self.buf.bytes()
    }

    /// What to write to the file.
    pub(super) async fn encode(&self, caller: &Caller<'_>) -> Result<Vec<u8>> {
        let native = caller.rank.load(self.buf)?;
        match (&self.representation, &self.basics) {
            (Representation::External, Some((recipe, _))) => {
                Ok(external::encode(caller, recipe, self.buf.count(), &native))
            }
            (Representation::Registered(registered), _) if registered.write != 0 => {
                let all = self.prefix(caller, self.stored_bytes)?;
                self.convert(caller, [registered.write, registered.extra], &all, &zeroes(self.stored_bytes)?)
                    .await
            }
            _ if native.len() == self.stored_bytes => Ok(native),
            _ => Err(CONVERSION_FAILED),
        }
    }

    /// Fills the start of the buffer from what was read, and returns how many of its bytes that took.
    pub(super) async fn decode(&self, caller: &Caller<'_>, stored: &[u8]) -> Result<usize> {
        let mut native = caller.rank.load::<u8>(self.buf)?;
        let whole = self.prefix(caller, stored.len())?;
        let stored = &stored[..whole.stored_bytes];
        let start = &mut native[..whole.bytes];
        match (&self.representation, &self.basics) {
            (Representation::External, Some((recipe, _))) => {
                start.copy_from_slice(&external::decode(caller, recipe, self.buf.count(), stored));
            }
            (Representation::Registered(registered), _) if registered.read != 0 => {
                self.convert(caller, [registered.read, registered.extra], &whole, stored).await?;
                return Ok(whole.bytes);
            }
            _ if start.len() == stored.len() => start.copy_from_slice(stored),
            _ => return Err(CONVERSION_FAILED),
        }
        caller.rank.store(self.buf, &native)?;
        Ok(whole.bytes)
    }

    /// As much as lies whole in the first `stored_bytes`.
    fn prefix(&self, caller: &Caller, stored_bytes: usize) -> Result<Prefix> {
        let Some((recipe, sizes)) = &self.basics else {
            return Ok(Prefix { elements: 0, bytes: stored_bytes, stored_bytes });
        };
        let size_in_memory = |&handle: &i32| Ok((handle, caller.look_up::<Datatype>(handle)?.size()));
        let in_memory = sizes.keys().map(size_in_memory).collect::<Result<Sizes>>()?;
        let (mut prefix, mut left) = (Prefix::default(), stored_bytes);
        recipe.for_each_basic(self.buf.count(), &mut |handle, count| {
            let whole = count.min(left / sizes[&handle]);
            left = if whole == count { left - whole * sizes[&handle] } else { 0 };
            prefix.elements += whole;
            prefix.bytes += whole * in_memory[&handle];
            prefix.stored_bytes += whole * sizes[&handle];
        });
        Ok(prefix)
    }

    /// Runs one of the program's conversions between its buffer and `stored`, and returns what it has left in that.
    async fn convert(
        &self,
        caller: &Caller<'_>,
        [function, extra]: [u64; 2],
        part: &Prefix,
        stored: &[u8],
    ) -> Result<Vec<u8>> {
        let Buffer { address, datatype, .. } = self.given;
        if part.elements > i32::MAX as usize {
            return Err(caller.unsupported(" of so many elements in a registered representation"));
        }
        let words =
            [function as i64, address as i64, datatype.0.into(), part.elements as i64, 0, extra as i64];
        let returned = callback(caller.rank, caller.process, Reply::Convert, &words, &[stored]).await?;
        if returned.words[0] as i32 == c::SUCCESS { Ok(returned.payload) } else { Err(CONVERSION_FAILED) }
    }
}

/// The length comes from the program, and may be wild.
pub(super) fn zeroes(length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length).map_err(|_| Stop::Invalid(c::ERR_NO_MEM))?;
    bytes.resize(length, 0);
    Ok(bytes)
}
