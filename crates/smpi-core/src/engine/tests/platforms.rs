//! Times on platforms other than the built-in one.

use std::sync::Arc;

use super::{LARGE_LATENCY, LARGE_RATE, check, run};
use crate::engine::{Engine, NoRoute};
use crate::platform::Platform;
use crate::settings::NetworkModel;

fn engine_on(body: &str) -> Engine<u32> {
    let text = format!(r#"<?xml version="1.0"?><platform version="4.1">{body}</platform>"#);
    Engine::new(Arc::new(Platform::from_xml("test.xml", &text).unwrap()), NetworkModel::default())
}

fn cluster(attributes: &str) -> Engine<u32> {
    engine_on(&format!(r#"<cluster id="c" prefix="n" suffix="" radical="0-3" speed="1Gf" {attributes}/>"#))
}

/// Hosts `a`, `b` and `c`, numbered 0 to 2.
fn zone(links_and_routes: &str) -> Engine<u32> {
    let hosts = ["a", "b", "c"].map(|name| format!(r#"<host id="{name}" speed="1Gf"/>"#)).concat();
    engine_on(&format!(r#"<zone id="z" routing="Full">{hosts}{links_and_routes}</zone>"#))
}

#[test]
fn one_message_takes_the_time_that_the_manual_works_out() {
    let mut engine = cluster(r#"bw="125MBps" lat="50us""#);
    engine.transfer(0, 1, 1000, 0).unwrap();
    check(&mut engine, &[(0.000218796985, &[0])]);
}

/// SimGrid's default solver overloads host 2's link here, and ends at 0.086208092.
#[test]
fn flows_that_start_together_both_slow_the_flows_already_on_their_links() {
    let mut engine = cluster(r#"bw="125MBps" lat="50us""#);
    engine.transfer(3, 2, 10_000_000, 0).unwrap();
    engine.sleep(0.01, 1);
    assert!(engine.advance(&mut Vec::new()));
    engine.transfer(0, 1, 1_000_000, 2).unwrap();
    engine.transfer(0, 2, 1_000_000, 3).unwrap();
    run(&mut engine);
    assert!((engine.now() - 0.094712587).abs() < 1e-9, "{}", engine.now());
}

#[test]
fn a_shared_backbone_adds_flows_up_and_a_fat_pipe_does_not() {
    for (policy, weight) in [("SHARED", 2.0 * 1.05), ("FATPIPE", 1.0)] {
        let mut engine =
            cluster(&format!(r#"bw="10GBps" lat="2us" bb_bw="1.25GBps" bb_sharing_policy="{policy}""#));
        engine.transfer(0, 1, 1_000_000 - 16, 0).unwrap();
        engine.transfer(2, 3, 1_000_000 - 16, 1).unwrap();
        check(&mut engine, &[(LARGE_LATENCY + weight * 1e6 / LARGE_RATE, &[0, 1])]);
    }
}

#[test]
fn flows_on_the_default_loopback_have_no_latency_and_do_not_slow_each_other() {
    let mut engine = zone("");
    for (token, host) in [(0, 0), (1, 0), (2, 1)] {
        engine.transfer(host, host, 1_000_000 - 16, token).unwrap();
    }
    check(&mut engine, &[(1e6 / (1e10 * 0.940694), &[0, 1, 2])]);
}

#[test]
fn a_one_way_route_has_no_cross_traffic_and_no_way_back() {
    let mut engine = zone(
        r#"<link id="l" bandwidth="1.25GBps" latency="0"/>
           <route src="a" dst="b" symmetrical="NO"><link_ctn id="l"/></route>"#,
    );
    assert_eq!(engine.transfer(1, 0, 8, 0), Err(NoRoute));
    assert_eq!(engine.pending(), 0);
    engine.transfer(0, 1, 1_000_000 - 16, 1).unwrap();
    check(&mut engine, &[(1e6 / LARGE_RATE, &[1])]);
}

#[test]
fn computations_slow_down_only_when_they_outnumber_the_cores() {
    let mut engine = cluster(r#"core="2" bw="1GBps" lat="0""#);
    for (token, flops) in [(0, 1e9), (1, 1e9), (2, 2e9), (3, 3e9)] {
        engine.compute(0, flops, 1.0, token);
    }
    check(&mut engine, &[(2.0, &[0, 1]), (3.0, &[2]), (4.0, &[3])]);
}

#[test]
fn every_transfer_completes_on_links_with_extreme_figures() {
    for bandwidth in ["1e-30", "1", "1e30"] {
        for latency in ["0", "1e-30", "1e30"] {
            let mut engine = cluster(&format!(r#"bw="{bandwidth}Bps" lat="{latency}s" bb_bw="1GBps""#));
            for token in 0..16 {
                engine.transfer(token / 4, token % 4, 1 << (4 * token + 2), token).unwrap();
            }
            assert_eq!(run(&mut engine).iter().map(|(_, tokens)| tokens.len()).sum::<usize>(), 16);
            assert!(engine.now() > 0.0 && engine.now().is_finite());
        }
    }
}
