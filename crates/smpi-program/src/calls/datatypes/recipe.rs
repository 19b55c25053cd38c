//! How a datatype was built, as plain data that outlives it. That tells its basic datatypes apart, as its layout cannot.

use std::collections::BTreeMap;
use std::iter::zip;

use smpi_calls::constants as c;
use smpi_core::{Combiner, Contents, Datatype, Distribution, Order, Rank};

use crate::caller::{Caller, Result, Stop};
use crate::objects::Handle;

pub(in crate::calls) enum Recipe {
    /// A predefined datatype, by its handle.
    Basic(i32),
    Derived {
        contents: Contents,
        /// Each with how many of it one element holds.
        parts: Vec<(usize, Recipe)>,
    },
}

impl Recipe {
    pub(in crate::calls) fn of(caller: &Caller, datatype: Datatype) -> Result<Recipe> {
        let rank = caller.rank;
        match datatype.as_predefined(rank, caller.process) {
            Some(c::DATATYPE_NULL) => return Err(Stop::Invalid(c::ERR_TYPE)),
            Some(handle) => return Ok(Recipe::Basic(handle)),
            None => {}
        }
        let mut contents = rank.type_get_contents(datatype)?;
        let children = std::mem::take(&mut contents.datatypes);
        let part = |(index, &child): (usize, &Datatype)| {
            let count = match contents.combiner {
                Combiner::Struct if child.size() > 0 => contents.integers[1 + index] as usize,
                _ => datatype.size().checked_div(child.size()).unwrap_or(0),
            };
            Ok((count, Recipe::of(caller, child)?))
        };
        let parts = children.iter().enumerate().map(part).collect::<Result<_>>();
        free_derived(caller, &children)?;
        Ok(Recipe::Derived { contents, parts: parts? })
    }

    /// How many of each basic datatype `count` elements hold. Those that they only mention have 0.
    pub(in crate::calls) fn census(&self, count: usize) -> BTreeMap<i32, usize> {
        let mut census = BTreeMap::<i32, usize>::new();
        let mut unread = vec![(count, self)];
        while let Some((count, recipe)) = unread.pop() {
            match recipe {
                Recipe::Basic(handle) => {
                    let total = census.entry(*handle).or_default();
                    *total = total.saturating_add(count);
                }
                Recipe::Derived { parts, .. } => {
                    unread.extend(parts.iter().map(|(each, part)| (each.saturating_mul(count), part)));
                }
            }
        }
        census
    }

    /// Calls `visit` with each basic datatype in `count` elements and how often it repeats there, in order.
    pub(in crate::calls) fn for_each_basic(&self, count: usize, visit: &mut impl FnMut(i32, usize)) {
        match self {
            _ if count == 0 => {}
            Recipe::Basic(handle) => visit(*handle, count),
            Recipe::Derived { parts, .. } if parts.len() == 1 => {
                parts[0].1.for_each_basic(count * parts[0].0, visit)
            }
            Recipe::Derived { parts, .. } => {
                (0..count).flat_map(|_| parts).for_each(|(each, part)| part.for_each_basic(*each, visit));
            }
        }
    }

    /// A datatype that is built the same way from what `basic` gives. It frees those, unless they are predefined.
    pub(in crate::calls) fn build(
        &self,
        caller: &Caller,
        basic: &impl Fn(i32) -> Result<Datatype>,
    ) -> Result<Datatype> {
        let (contents, parts) = match self {
            Recipe::Basic(handle) => return basic(*handle),
            Recipe::Derived { contents, parts } => (contents, parts),
        };
        let mut children = Vec::new();
        let built = parts
            .iter()
            .try_for_each(|(_, part)| part.build(caller, basic).map(|child| children.push(child)))
            .and_then(|()| Ok(construct(caller.rank, contents, &children)?));
        free_derived(caller, &children).and(built)
    }
}

fn free_derived(caller: &Caller, datatypes: &[Datatype]) -> Result {
    let mut derived = datatypes.iter().filter(|it| it.as_predefined(caller.rank, caller.process).is_none());
    Ok(derived.try_for_each(|&datatype| caller.rank.type_free(datatype))?)
}

/// Calls the constructor that `contents` describes, on other children.
fn construct(rank: &Rank, contents: &Contents, children: &[Datatype]) -> smpi_core::Result<Datatype> {
    let Contents { combiner, integers, addresses, .. } = contents;
    let at = |index: usize| integers[index] as usize;
    let lengths = || (1..=at(0)).map(at);
    let order = || if integers.last() == Some(&0) { Order::C } else { Order::Fortran };
    let old = || children[0];
    match combiner {
        Combiner::Contiguous => rank.type_contiguous(at(0), old()),
        Combiner::Vector => rank.type_vector(at(0), at(1), integers[2], old()),
        Combiner::Hvector => rank.type_create_hvector(at(0), at(1), addresses[0], old()),
        Combiner::Indexed => {
            rank.type_indexed(&Vec::from_iter(zip(lengths(), integers[1 + at(0)..].iter().copied())), old())
        }
        Combiner::Hindexed => {
            rank.type_create_hindexed(&Vec::from_iter(zip(lengths(), addresses.iter().copied())), old())
        }
        Combiner::IndexedBlock => rank.type_create_indexed_block(at(1), &integers[2..], old()),
        Combiner::HindexedBlock => rank.type_create_hindexed_block(at(1), addresses, old()),
        Combiner::Struct => {
            let fields = zip(lengths(), zip(addresses, children))
                .map(|(length, (&offset, &child))| (length, offset, child));
            rank.type_create_struct(&Vec::from_iter(fields))
        }
        Combiner::Subarray => {
            let count = at(0);
            let dimensions = (1..=count).map(|index| (at(index), at(index + count), at(index + 2 * count)));
            rank.type_create_subarray(&Vec::from_iter(dimensions), order(), old())
        }
        Combiner::Darray => {
            let count = at(2);
            let dimension = |index: usize| {
                let length = usize::try_from(integers[index + 2 * count]).ok();
                let sorts = [Distribution::Block(length), Distribution::Cyclic(length), Distribution::Whole];
                (at(index), sorts[at(index + count)], at(index + 3 * count))
            };
            rank.type_create_darray(
                (at(1), at(0)),
                &Vec::from_iter((3..3 + count).map(dimension)),
                order(),
                old(),
            )
        }
        Combiner::Resized => rank.type_create_resized(old(), addresses[0], addresses[1]),
        // A dup would run the program's callbacks.
        _ => rank.type_contiguous(1, old()),
    }
}
