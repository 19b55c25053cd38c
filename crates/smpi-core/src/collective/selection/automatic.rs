//! `automatic`: finds the fastest entry for a call by trials in a simulation of their own, then runs that one.
//!
//! The trials take no simulated time. They see the same platform, hosts and settings, but neither other traffic nor
//! ranks that arrive late.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use super::registry::{Arguments, Body};
use super::trials::{Counts, Element, Workload};
use crate::collective::{Algorithm, Blocks, CollectiveCall, Collectives};
use crate::{Datatype, Sim};

/// The latest choices, each with a hash of its workload and hosts, so that a loop of calls has its trials once.
#[derive(Default)]
pub(crate) struct Decisions([Option<(u64, &'static Algorithm)>; 32]);

pub(crate) async fn run(call: &CollectiveCall<'_>, arguments: Arguments) {
    let chosen = match &arguments {
        Arguments::Alltoallv(of) => choose_together(call, &arguments, &of.send).await,
        _ => *call.agree(|| choose(call, &workload(call, &arguments))),
    };
    let mut call = *call;
    call.chosen = Some(chosen);
    call.start_configured(arguments).await;
}

/// What runs when the chosen entry calls another collective. Trials within trials would multiply.
pub(crate) fn within_a_choice(configured: &Algorithm) -> &Algorithm {
    match configured.body {
        Body::Automatic => configured.collective().entry("default"),
        _ => configured,
    }
}

/// No rank of an alltoallv knows all the counts, so the choice waits until every rank has come.
async fn choose_together(
    call: &CollectiveCall<'_>,
    arguments: &Arguments,
    send: &Blocks,
) -> &'static Algorithm {
    call.tell(0, Rc::new((0..call.size()).map(|rank| send.block(rank).bytes()).collect::<Vec<_>>()));
    if call.rank() == 0 {
        let mut counts = Vec::new();
        for rank in 0..call.size() {
            counts.push(call.listen(rank).await);
        }
        let chosen =
            Rc::new(choose(call, &Workload { counts: Counts::ByPair(counts), ..workload(call, arguments) }));
        (0..call.size()).for_each(|rank| call.tell(rank, chosen.clone()));
    }
    *call.listen::<&'static Algorithm>(0).await
}

fn workload(call: &CollectiveCall, arguments: &Arguments) -> Workload {
    let data = arguments.data(call.size());
    let by_rank =
        |blocks: &Blocks| Counts::ByRank((0..call.size()).map(|rank| blocks.block(rank).count()).collect());
    let counts = match arguments {
        Arguments::Allgatherv(of) => by_rank(&of.receive),
        Arguments::ReduceScatter(of) => by_rank(&of.send),
        _ => Counts::Even(data.count()),
    };
    let root = match arguments {
        Arguments::Bcast(of) => of.root,
        Arguments::Gather(of) => of.root,
        Arguments::Reduce(of) => of.root,
        Arguments::Scatter(of) => of.root,
        _ => 0,
    };
    Workload {
        collective: arguments.collective(),
        counts,
        element: element(call, data.datatype()),
        root,
        is_commutative: arguments.is_commutative(),
        knows_hosts: call.placement().is_some(),
    }
}

fn element(call: &CollectiveCall, datatype: Datatype) -> Element {
    if datatype.is_predefined() {
        return Element::Constant(datatype);
    }
    if call.is_predefined(datatype) {
        return Element::Predefined { size: datatype.size() };
    }
    Element::Derived {
        size: datatype.size(),
        extent: datatype.extent(),
        lies_apart: call.elements_lie_apart(datatype),
    }
}

fn choose(call: &CollectiveCall, workload: &Workload) -> &'static Algorithm {
    let run = call.process().collectives::<Collectives>();
    let mut world = call.process().state();
    let members = world.local_members(call.comm);
    let hosts: Vec<_> = members
        .iter()
        .flat_map(|members| members.iter())
        .map(|member| world.ranks[member as usize].host)
        .collect();
    let key = FxBuildHasher.hash_one((workload, &hosts));
    let Decisions(decisions) = &mut *run.decisions.borrow_mut();
    if let Some(&(_, chosen)) = decisions.iter().flatten().find(|(known, _)| *known == key) {
        return chosen;
    }

    let sim = Sim::new().platform(Arc::clone(&world.platform)).hosts(hosts).settings(world.settings.clone());
    let sim = run.choices.iter().fold(sim, |sim, configured| sim.algorithm(*within_a_choice(configured)));
    let entries = workload.collective.algorithms();
    let candidates =
        entries.iter().filter(|entry| matches!(entry.body, Body::Function(_) | Body::Selector(_)));
    // A trial fails where the platform lacks a route that the entry needs.
    let trials = candidates.filter_map(|entry| Some((entry, workload.trial(&sim, *entry).ok()?)));
    let best = trials.min_by_key(|(entry, trial)| (trial.merit(), matches!(entry.body, Body::Selector(_))));
    let chosen = best.map_or(&entries[0], |(entry, _)| entry);

    decisions.rotate_right(1);
    decisions[0] = Some((key, chosen));
    world.notes.insert(format!("{}/automatic chose {}", workload.collective.name(), chosen.name()));
    chosen
}
