//! The incremental solver against the reference, as random flows come and go.

use fastrand::Rng;

use super::reference::{self, Flow};
use crate::engine::sharing::Sharing;
use crate::platform::Link;

#[test]
fn shares_match_the_reference_on_shared_links_with_many_ties() {
    check_random_histories(0.0, |rng| f64::from(rng.u8(1..3)), |rng| f64::from(rng.u8(1..3)) * 1e-4);
}

#[test]
fn shares_match_the_reference_with_fat_pipes() {
    check_random_histories(0.4, |rng| 1.0 + 9.0 * rng.f64(), |rng| 1e-4 + 1e-3 * rng.f64());
}

#[test]
fn shares_match_the_reference_when_fat_pipes_tie_with_other_links() {
    check_random_histories(0.4, |rng| [1.0, 3.7][rng.usize(..2)], |rng| 1e-4 + 1e-3 * rng.f64());
}

#[test]
fn shares_match_the_reference_when_penalties_are_far_apart() {
    check_random_histories(0.2, |rng| 1.0 + 9.0 * rng.f64(), |rng| 10f64.powf(-7.0 * rng.f64()));
}

fn check_random_histories(fat_pipe_odds: f64, bandwidth: fn(&mut Rng) -> f64, penalty: fn(&mut Rng) -> f64) {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut sharing = Sharing::new();
        let mut links = Vec::new();
        for _ in 0..rng.usize(1..12) {
            let link =
                Link { bandwidth: 1e8 * bandwidth(rng), latency: 0.0, fat_pipe: rng.f64() < fat_pipe_odds };
            sharing.add_link(link.bandwidth, link.fat_pipe);
            links.push(link);
        }
        let mut live = Vec::new();
        let mut levels = [0.0; 256];
        // In a crowd most changes reach most flows, and the solver starts from nothing.
        let most_new_flows = if seed % 4 == 0 { 15 } else { 3 };
        for step in 0..40 {
            for _ in 0..rng.usize(..=live.len().min(1 + live.len() / 4)) {
                let (id, _) = live.swap_remove(rng.usize(..live.len()));
                sharing.remove_flow(id);
            }
            for _ in 0..rng.usize(..=most_new_flows) {
                let flow = random_flow(&links, penalty(rng), rng);
                let mut crossings = flow.crossings.clone();
                let demand = sharing.demand(flow.penalty, flow.cap, &mut crossings);
                let id = sharing.add_flow(demand);
                sharing.join(id);
                live.push((id, flow));
            }
            sharing.solve(|id, level| levels[id as usize] = level);
            let flows: Vec<&Flow> = live.iter().map(|(_, flow)| flow).collect();
            for ((id, flow), expected) in live.iter().zip(reference::shares(&links, &flows)) {
                let share = levels[*id as usize] / flow.penalty;
                let error = (share / expected - 1.0).abs();
                assert!(
                    error < 1e-6,
                    "seed {seed}, step {step}: {share} is not {expected}\n{links:?}\n{live:?}"
                );
            }
        }
    }
}

fn random_flow(links: &[Link], penalty: f64, rng: &mut Rng) -> Flow {
    let link_count = links.len() as u32;
    let mut crossings: Vec<_> = (0..rng.usize(1..4)).map(|_| (rng.u32(..link_count), 1.0)).collect();
    let narrowest =
        crossings.iter().map(|&(link, _)| links[link as usize].bandwidth).fold(f64::MAX, f64::min);
    let cap = if rng.u8(..4) == 0 { narrowest * (0.01 + 0.9 * rng.f64()) } else { narrowest };
    crossings.extend((0..rng.usize(..4)).map(|_| (rng.u32(..link_count), 0.05)));
    Flow { penalty, cap, crossings }
}

#[test]
fn a_flow_with_no_links_runs_at_its_cap() {
    let mut sharing = Sharing::new();
    let demand = sharing.demand(1.0, 5.0, &mut []);
    let id = sharing.add_flow(demand);
    sharing.join(id);
    let mut reports = Vec::new();
    sharing.solve(|id, level| reports.push((id, level)));
    assert_eq!(reports, [(id, 5.0)]);
}

#[test]
fn a_change_does_not_reach_flows_that_are_held_back_elsewhere() {
    let mut sharing = Sharing::new();
    let [narrow, wide] = [2.0, 10.0].map(|bandwidth| sharing.add_link(bandwidth, false));
    let mut join_and_solve = |links: &[u32]| {
        let mut crossings: Vec<_> = links.iter().map(|&link| (link, 1.0)).collect();
        let demand = sharing.demand(1.0, 10.0, &mut crossings);
        let id = sharing.add_flow(demand);
        sharing.join(id);
        let mut reports = Vec::new();
        sharing.solve(|id, level| reports.push((id, level)));
        reports.sort_by_key(|&(id, _)| id);
        reports
    };
    assert_eq!(join_and_solve(&[narrow, wide]), [(0, 2.0)]);
    assert_eq!(join_and_solve(&[narrow, wide]), [(0, 1.0), (1, 1.0)]);
    assert_eq!(join_and_solve(&[wide]), [(2, 8.0)]);
    assert_eq!(join_and_solve(&[wide]), [(2, 4.0), (3, 4.0)]);
}
