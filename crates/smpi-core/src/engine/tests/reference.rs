//! The sharing rule of `docs/timing.md`, step by step and from scratch, with no thought for speed.

use crate::platform::Link;

#[derive(Clone, Debug)]
pub(super) struct Flow {
    pub(super) penalty: f64,
    pub(super) cap: f64,
    pub(super) crossings: Vec<(u32, f64)>,
}

/// The share of each flow.
pub(super) fn shares(links: &[Link], flows: &[&Flow]) -> Vec<f64> {
    let weight = |flow: usize, link: usize| {
        let crossings = flows[flow].crossings.iter().filter(|crossing| crossing.0 as usize == link);
        combine(&links[link], crossings.map(|crossing| crossing.1))
    };
    let cap_level = |flow: usize| flows[flow].cap * flows[flow].penalty;
    let mut room: Vec<f64> = links.iter().map(|link| link.bandwidth).collect();
    let mut shares = vec![0.0; flows.len()];
    let mut unfixed: Vec<usize> = (0..flows.len()).collect();
    while !unfixed.is_empty() {
        let load = |link: usize| {
            combine(&links[link], unfixed.iter().map(|&flow| weight(flow, link) / flows[flow].penalty))
        };
        let level = |link: usize| if load(link) > 0.0 { room[link] / load(link) } else { f64::INFINITY };
        let lowest = (0..links.len()).map(level).fold(f64::INFINITY, f64::min);
        let full: Vec<usize> = (0..links.len()).filter(|&link| level(link) == lowest).collect();
        let mut fixed = unfixed.clone();
        fixed.retain(|&flow| full.iter().any(|&link| weight(flow, link) > 0.0));
        let lowest_cap = fixed.iter().map(|&flow| cap_level(flow)).fold(f64::INFINITY, f64::min);
        fixed.retain(|&flow| lowest_cap >= lowest || cap_level(flow) == lowest_cap);
        for &flow in &fixed {
            shares[flow] = if lowest_cap < lowest { flows[flow].cap } else { lowest / flows[flow].penalty };
            for link in (0..links.len()).filter(|&link| !links[link].fat_pipe) {
                room[link] -= weight(flow, link) * shares[flow];
            }
        }
        unfixed.retain(|flow| !fixed.contains(flow));
    }
    shares
}

fn combine(link: &Link, terms: impl Iterator<Item = f64>) -> f64 {
    terms.fold(0.0, |total, term| if link.fat_pipe { total.max(term) } else { total + term })
}
