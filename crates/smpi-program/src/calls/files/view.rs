//! A file's view: which of its bytes a rank sees, and in what order.

use smpi_calls::{Pointer, constants as c, handle};
use smpi_core::Datatype;
use smpi_core::front_end::FrontEnd;

use super::representation::Representation;
use crate::caller::{Caller, Result, Stop};
use crate::calls::datatypes::Recipe;

pub(super) struct View {
    pub(super) displacement: u64,
    pub(super) element: TypeMap,
    pub(super) tile: TypeMap,
    pub(super) representation: Representation,
}

/// A datatype as it lies in a file. The program may free the original.
pub(super) struct TypeMap {
    recipe: Recipe,
    runs: Vec<(i64, usize)>,
    /// How much data comes before each run.
    before: Vec<u64>,
    pub(super) bounds: (i64, i64),
    pub(super) size: u64,
}

impl TypeMap {
    pub(super) async fn of(
        caller: &Caller<'_>,
        datatype: Datatype,
        representation: &Representation,
    ) -> Result<TypeMap> {
        let recipe = Recipe::of(caller, datatype)?;
        let Some(sizes) = representation.sizes(caller, &recipe).await? else {
            return TypeMap::new(caller, recipe, datatype);
        };
        // So displacements in elements change with the sizes, and those in bytes do not.
        let stored = recipe
            .build(caller, &|handle| Ok(caller.rank.type_contiguous(sizes[&handle], Datatype::BYTE)?))?;
        let map = TypeMap::new(caller, recipe, stored);
        caller.rank.type_free(stored)?;
        map
    }

    fn new(caller: &Caller, recipe: Recipe, stored: Datatype) -> Result<TypeMap> {
        let runs = FrontEnd(caller.rank).runs(stored)?;
        let bounds = caller.rank.type_get_extent(stored)?;
        let mut size = 0;
        let mut before = Vec::new();
        for &(_, length) in &runs {
            before.push(size);
            size += length as u64;
        }
        Ok(TypeMap { recipe, runs, before, bounds, size })
    }

    /// Gives the program a datatype like the original.
    pub(super) fn give(&self, caller: &Caller, to: Pointer<handle::Datatype>) -> Result {
        let datatype = self.recipe.build(caller, &|handle| caller.look_up(handle))?;
        caller.rank.type_commit(datatype)?;
        caller.create(to, datatype)
    }
}

impl View {
    /// Every byte, in order.
    pub(super) async fn whole(caller: &Caller<'_>) -> Result<View> {
        let byte = caller.look_up(c::BYTE)?;
        View::new(caller, [byte; 2], Representation::NATIVE).await
    }

    /// It starts at the file's first byte.
    pub(super) async fn new(
        caller: &Caller<'_>,
        [element, tile]: [Datatype; 2],
        representation: Representation,
    ) -> Result<View> {
        let element = TypeMap::of(caller, element, &representation).await?;
        let tile = TypeMap::of(caller, tile, &representation).await?;
        let goes_forward = tile.size == 0 || (tile.bounds.1 > 0 && tile.runs.iter().all(|run| run.0 >= 0));
        let is_valid = element.size > 0 && tile.size.is_multiple_of(element.size) && goes_forward;
        if is_valid {
            Ok(View { displacement: 0, element, tile, representation })
        } else {
            Err(Stop::Invalid(c::ERR_TYPE))
        }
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
