//! The engine against times worked out by hand.

mod platforms;
mod random_sharing;
mod random_traffic;
mod reference;

use std::sync::Arc;

use super::Engine;
use crate::platform::Platform;
use crate::settings::NetworkModel;

/// Hosts of 1e9 flop/s on split-duplex cables of 1.25e9 byte/s and 2 microseconds.
fn builtin(hosts: u32) -> Engine<u32> {
    Engine::new(Arc::new(Platform::builtin(hosts)), NetworkModel::default())
}

/// Runs to the end, and gives each instant with its tokens.
fn run(engine: &mut Engine<u32>) -> Vec<(f64, Vec<u32>)> {
    let mut instants = Vec::new();
    let mut due = Vec::new();
    while engine.advance(&mut due) {
        instants.push((engine.now(), std::mem::take(&mut due)));
    }
    assert_eq!(engine.pending(), 0);
    instants
}

#[track_caller]
fn check(engine: &mut Engine<u32>, expected: &[(f64, &[u32])]) {
    let instants = run(engine);
    assert_eq!(instants.len(), expected.len(), "{instants:?}");
    for ((time, tokens), (expected_time, expected_tokens)) in instants.iter().zip(expected) {
        assert_eq!(tokens, expected_tokens);
        assert!((time / expected_time - 1.0).abs() < 1e-8, "{time} is not {expected_time}");
    }
}

/// Between two built-in hosts, for messages above 65,472 bytes.
const LARGE_LATENCY: f64 = 4e-6 * 11.6436;
const LARGE_RATE: f64 = 1.25e9 * 0.940694;

#[test]
fn an_idle_engine_does_not_advance() {
    let mut engine = builtin(1);
    assert!(!engine.advance(&mut Vec::new()));
    assert_eq!(engine.now(), 0.0);
}

#[test]
fn events_within_the_precision_fire_together_in_start_order() {
    let mut engine = builtin(1);
    engine.sleep(1.0 + 5e-10, 7);
    engine.compute(0, 1e9 + 0.7, 1.0, 3);
    engine.sleep(1.0, 5);
    engine.sleep(1.0 + 2e-9, 1);
    assert_eq!(engine.pending(), 4);
    assert_eq!(run(&mut engine), [(1.0, vec![7, 3, 5]), (1.0 + 2e-9, vec![1])]);
}

#[test]
fn a_sleep_lasts_at_least_the_precision() {
    let mut engine = builtin(1);
    engine.sleep(1e-15, 0);
    check(&mut engine, &[(1e-9, &[0])]);
}

#[test]
fn many_sleeps_end_in_order_of_time() {
    let mut engine = builtin(1);
    for index in 0..1000 {
        let seconds = index * 377 % 1000 + 1;
        engine.sleep(f64::from(seconds), seconds);
    }
    let expected: Vec<_> = (1..=1000).map(|seconds| (f64::from(seconds), vec![seconds])).collect();
    assert_eq!(run(&mut engine), expected);
}

#[test]
fn computations_share_their_host_and_no_other() {
    let mut engine = builtin(2);
    engine.compute(0, 3e9, 1.0, 0);
    engine.compute(1, 2.5e9, 1.0, 1);
    engine.sleep(1.0, 2);
    assert!(engine.advance(&mut Vec::new()));
    engine.compute(0, 1e9, 1.0, 3);
    check(&mut engine, &[(2.5, &[1]), (3.0, &[3]), (4.0, &[0])]);
}

#[test]
fn a_throttled_computation_leaves_the_rest_of_the_core_to_others() {
    let mut engine = builtin(1);
    engine.compute(0, 0.9e9, 1.0, 0);
    engine.compute(0, 0.2e9, 0.1, 1);
    check(&mut engine, &[(1.0, &[0]), (2.0, &[1])]);
}

#[test]
fn two_flows_into_one_host_halve_its_link_until_one_ends() {
    let mut engine = builtin(3);
    engine.transfer(1, 0, 3_000_000 - 16, 1).unwrap();
    engine.transfer(2, 0, 1_000_000 - 16, 2).unwrap();
    check(&mut engine, &[(LARGE_LATENCY + 2e6 / LARGE_RATE, &[2]), (LARGE_LATENCY + 4e6 / LARGE_RATE, &[1])]);
}

#[test]
fn opposite_flows_slow_each_other_only_through_cross_traffic() {
    for (cross_traffic, weight) in [(true, 1.05), (false, 1.0)] {
        let mut model = NetworkModel::default();
        model.cross_traffic = cross_traffic;
        let mut engine = Engine::new(Arc::new(Platform::builtin(2)), model);
        engine.transfer(0, 1, 1_000_000 - 16, 0).unwrap();
        engine.transfer(1, 0, 1_000_000 - 16, 1).unwrap();
        check(&mut engine, &[(LARGE_LATENCY + weight * 1e6 / LARGE_RATE, &[0, 1])]);
    }
}

#[test]
fn the_window_caps_a_flow() {
    let mut model = NetworkModel::default();
    model.tcp_gamma = 800.0;
    let mut engine = Engine::new(Arc::new(Platform::builtin(2)), model);
    engine.transfer(0, 1, 1_000_000 - 16, 0).unwrap();
    check(&mut engine, &[(LARGE_LATENCY + 1e6 / (1e8 * 0.940694), &[0])]);
}

#[test]
fn a_large_incast_ends_at_one_instant() {
    const SENDERS: u32 = 50_000;
    let mut engine = builtin(SENDERS + 1);
    let senders: Vec<u32> = (1..=SENDERS).collect();
    for &sender in &senders {
        engine.transfer(sender, 0, 100_000 - 16, sender).unwrap();
    }
    check(&mut engine, &[(LARGE_LATENCY + f64::from(SENDERS) * 1e5 / LARGE_RATE, &senders)]);
}

#[test]
fn everything_completes_on_a_clock_too_large_to_move() {
    let mut engine = builtin(3);
    engine.compute(0, 1e300, 1.0, 0);
    check(&mut engine, &[(1e291, &[0])]);
    for last_sleep in [1.0, f64::MAX, f64::MAX] {
        engine.transfer(1, 0, 1 << 62, 0).unwrap();
        engine.transfer(2, 0, 0, 1).unwrap();
        engine.compute(0, f64::MAX, 1e-300, 2);
        engine.compute(0, 1.0, 1.0, 3);
        engine.sleep(last_sleep, 4);
        let mut tokens: Vec<u32> = run(&mut engine).into_iter().flat_map(|(_, tokens)| tokens).collect();
        tokens.sort_unstable();
        assert_eq!(tokens, [0, 1, 2, 3, 4]);
        assert_eq!(engine.now(), f64::MAX);
    }
}
