//! A file's view: which of its bytes a rank sees, and in what order.

use smpi_calls::{Pointer, constants as c, handle};
use smpi_core::Datatype;
use smpi_core::front_end::FrontEnd;

use crate::caller::{Caller, Result, Stop};
use crate::objects::Handle;

pub(super) struct View {
    pub(super) displacement: u64,
    pub(super) element: TypeMap,
    pub(super) tile: TypeMap,
}

/// What is left of a datatype that the program may free.
pub(super) struct TypeMap {
    predefined: Option<i32>,
    runs: Vec<(i64, usize)>,
    /// How much data comes before each run.
    before: Vec<u64>,
    bounds: (i64, i64),
    pub(super) size: u64,
}

impl TypeMap {
    pub(super) fn of(caller: &Caller, datatype: Datatype) -> Result<TypeMap> {
        if datatype == Datatype::NULL {
            return Err(Stop::Invalid(c::ERR_TYPE));
        }
        let runs = FrontEnd(caller.rank).runs(datatype)?;
        let bounds = caller.rank.type_get_extent(datatype)?;
        Ok(TypeMap::new(datatype.as_predefined(caller.rank, caller.process), runs, bounds))
    }

    fn new(predefined: Option<i32>, runs: Vec<(i64, usize)>, bounds: (i64, i64)) -> TypeMap {
        let mut size = 0;
        let mut before = Vec::new();
        for &(_, length) in &runs {
            before.push(size);
            size += length as u64;
        }
        TypeMap { predefined, runs, before, bounds, size }
    }

    /// Gives the program a datatype with the same bytes.
    pub(super) fn give(&self, caller: &Caller, to: Pointer<handle::Datatype>) -> Result {
        if let Some(handle) = self.predefined {
            return caller.put_handle(to, handle);
        }
        let rank = caller.rank;
        let blocks = Vec::from_iter(self.runs.iter().map(|&(start, length)| (length, start)));
        let bytes = rank.type_create_hindexed(&blocks, caller.look_up(c::BYTE)?)?;
        let datatype = rank.type_create_resized(bytes, self.bounds.0, self.bounds.1);
        rank.type_free(bytes)?;
        rank.type_commit(datatype?)?;
        caller.create(to, datatype?)
    }
}

impl View {
    /// Every byte, in order.
    pub(super) fn whole(caller: &Caller) -> Result<View> {
        Ok(View {
            displacement: 0,
            element: TypeMap::of(caller, caller.look_up(c::BYTE)?)?,
            tile: TypeMap::of(caller, caller.look_up(c::BYTE)?)?,
        })
    }

    pub(super) fn new(displacement: u64, element: TypeMap, tile: TypeMap) -> Result<View> {
        let goes_forward = tile.size == 0 || (tile.bounds.1 > 0 && tile.runs.iter().all(|run| run.0 >= 0));
        let is_valid = element.size > 0 && tile.size.is_multiple_of(element.size) && goes_forward;
        if is_valid { Ok(View { displacement, element, tile }) } else { Err(Stop::Invalid(c::ERR_TYPE)) }
    }

    /// The offsets and lengths in the file of `bytes` visible bytes, after the first `skipped`.
    pub(super) fn runs(&self, mut skipped: u64, mut bytes: usize) -> impl Iterator<Item = (u64, usize)> {
        let TypeMap { runs, before, bounds: (_, extent), size, .. } = &self.tile;
        let is_dense = runs.len() == 1 && *size == *extent as u64;
        std::iter::from_fn(move || {
            let (tiles, within) = (skipped.checked_div(*size).filter(|_| bytes > 0)?, skipped % size);
            let index = before.partition_point(|&before| before <= within) - 1;
            let ((start, length), into) = (runs[index], within - before[index]);
            let length = if is_dense { bytes } else { bytes.min(length - into as usize) };
            (skipped, bytes) = (skipped.saturating_add(length as u64), bytes - length);
            let tile_start = self.displacement.saturating_add(tiles.saturating_mul(*extent as u64));
            Some((tile_start.saturating_add(start as u64 + into), length))
        })
    }

    /// How many elements start before the byte at `end`.
    pub(super) fn elements_before(&self, end: u64) -> u64 {
        let TypeMap { runs, bounds: (_, extent), .. } = &self.tile;
        let visible = |&(start, length): &(i64, usize)| {
            let reach = end.saturating_sub(self.displacement).saturating_sub(start as u64);
            let whole = reach.checked_div(*extent as u64).unwrap_or(0);
            whole * length as u64 + (reach - whole * *extent as u64).min(length as u64)
        };
        runs.iter().map(visible).sum::<u64>().div_ceil(self.element.size)
    }
}
