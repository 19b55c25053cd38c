//! The selectors, which pick an entry for each call as one MPI library would. They hold no memory of their own.

mod impi_table;
mod mpich;
mod mvapich2;
mod mvapich2_table;
mod ompi_table;

use std::collections::BTreeSet;

use super::dispatch::nothing;
use super::registry::Arguments;
use crate::collective::{AlgorithmFuture, Collective, CollectiveCall};

#[derive(Clone, Copy)]
pub(crate) enum Selector {
    Ompi,
    Mpich,
    Mvapich2,
    Impi,
}

/// For one collective, bands of rank counts. The first band that fits applies.
type Table<Pick> = &'static [Band<Pick>];

/// When it applies, the most ranks, and its picks, each with the most bytes that it is for.
type Band<Pick> = (When, usize, &'static [(usize, Pick)]);

/// No limit on ranks or bytes.
const ANY: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq)]
enum When {
    Always,
    Commutative,
    Ordered,
    /// This many ranks on every host. The bands for 1 also serve the placements that have none.
    PerHost(usize),
}

impl Selector {
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Selector::Ompi => "ompi",
            Selector::Mpich => "mpich",
            Selector::Mvapich2 => "mvapich2",
            Selector::Impi => "impi",
        }
    }

    pub(crate) const fn pattern(self) -> &'static str {
        match self {
            Selector::Ompi => "Chooses as Open MPI does",
            Selector::Mpich => "Chooses as MPICH does",
            Selector::Mvapich2 => "Chooses as MVAPICH2 does",
            Selector::Impi => "Chooses as Intel MPI does",
        }
    }

    /// Whether it runs host discovery before it chooses.
    pub(crate) fn is_node_aware(self, call: &CollectiveCall, arguments: &Arguments) -> bool {
        match self {
            Selector::Ompi => false,
            Selector::Mpich => mpich::is_node_aware(call, arguments.collective()),
            Selector::Mvapich2 => mvapich2::is_node_aware(arguments),
            Selector::Impi => true,
        }
    }

    pub(crate) fn start<'c>(self, call: &'c CollectiveCall<'c>, arguments: Arguments) -> AlgorithmFuture<'c> {
        let collective = arguments.collective();
        let name = match self {
            Selector::Ompi => Some(self.look_up(ompi_table::of(collective), call, &arguments)),
            Selector::Mpich => mpich::pick(call, &arguments),
            Selector::Mvapich2 => return mvapich2::start(call, arguments),
            Selector::Impi => match self.look_up(impi_table::of(collective), call, &arguments) {
                "ompi_basic_recursivehalving" if !arguments.is_commutative() => Some("mvapich2"),
                name => Some(name),
            },
        };
        name.map_or_else(nothing, |name| call.start_named(name, arguments))
    }

    /// Adds the sizes at which it changes its mind on these ranks and hosts, and the entries that it may pick.
    pub(crate) fn survey(
        self,
        collective: Collective,
        ranks: usize,
        ranks_per_host: usize,
        thresholds: &mut BTreeSet<usize>,
        names: &mut Vec<&'static str>,
    ) {
        let rows = match self {
            Selector::Ompi => rows_for(ompi_table::of(collective), ranks, ranks_per_host),
            Selector::Impi => rows_for(impi_table::of(collective), ranks, ranks_per_host),
            Selector::Mpich => mpich::rows(collective, ranks),
            Selector::Mvapich2 => mvapich2::rows(collective, ranks, ranks_per_host),
        };
        let is_total = match collective {
            Collective::ReduceScatter => true,
            Collective::Allgatherv => matches!(self, Selector::Impi | Selector::Mpich),
            _ => false,
        };
        for (bytes, name) in rows {
            thresholds.extend((bytes != ANY).then(|| (bytes + 1) / if is_total { ranks } else { 1 }));
            names.push(name);
        }
    }

    fn look_up<Pick: Copy>(self, table: Table<Pick>, call: &CollectiveCall, arguments: &Arguments) -> Pick {
        let (ranks, total) = (call.size(), arguments.data(call.size()).bytes());
        let bytes = match (arguments, self) {
            (Arguments::Allgatherv(_), Selector::Ompi) => total / ranks,
            (Arguments::Allgatherv(_), Selector::Mvapich2) => total.div_ceil(ranks),
            _ => total,
        };
        let picks = picks_for(table, ranks, call.group_size(), arguments.is_commutative());
        picks[picks.partition_point(|&(most_bytes, _)| most_bytes < bytes)].1
    }
}

fn picks_for<Pick>(
    table: Table<Pick>,
    ranks: usize,
    ranks_per_host: usize,
    is_commutative: bool,
) -> &'static [(usize, Pick)] {
    let case = match table[0].0 {
        When::Always => When::Always,
        When::PerHost(_) if table.iter().any(|band| band.0 == When::PerHost(ranks_per_host)) => {
            When::PerHost(ranks_per_host)
        }
        When::PerHost(_) => When::PerHost(1),
        _ if is_commutative => When::Commutative,
        _ => When::Ordered,
    };
    table
        .iter()
        .find(|&&(when, most_ranks, _)| when == case && ranks <= most_ranks)
        .map_or(&[], |band| band.2)
}

/// Every pick that some call on these ranks and hosts can get.
fn rows_for<Pick: Copy>(table: Table<Pick>, ranks: usize, ranks_per_host: usize) -> Vec<(usize, Pick)> {
    [true, false].map(|is_commutative| picks_for(table, ranks, ranks_per_host, is_commutative)).concat()
}
