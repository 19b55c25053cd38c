//! Whole runs against a naive simulation that shares every link anew at every event.

use fastrand::Rng;

use super::builtin;
use super::reference::{self, Flow};
use crate::platform::{HostId, Link, Platform};
use crate::settings::NetworkModel;

struct Message {
    start: f64,
    from: HostId,
    to: HostId,
    bytes: u64,
}

#[test]
fn random_messages_end_when_a_naive_simulation_says() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let hosts = rng.u32(2..8);
        let messages: Vec<Message> = (0..40)
            .map(|_| Message {
                start: f64::from(rng.u8(1..20)) * 2e-5,
                from: rng.u32(..hosts),
                to: rng.u32(..hosts),
                bytes: 100 << rng.u8(..12),
            })
            .collect();
        let expected = naive_ends(&Platform::builtin(hosts), &messages);
        for (end, expected) in engine_ends(hosts, &messages).into_iter().zip(expected) {
            assert!((end - expected).abs() < 1e-8, "seed {seed}: {end} is not {expected}");
        }
    }
}

fn engine_ends(hosts: u32, messages: &[Message]) -> Vec<f64> {
    let mut engine = builtin(hosts);
    let count = messages.len() as u32;
    for (index, message) in (0..).zip(messages) {
        engine.sleep(message.start, count + index);
    }
    let (mut due, mut ends) = (Vec::new(), vec![f64::NAN; messages.len()]);
    while engine.advance(&mut due) {
        for token in due.drain(..) {
            let Some(index) = token.checked_sub(count) else {
                ends[token as usize] = engine.now();
                continue;
            };
            let message = &messages[index as usize];
            engine.transfer(message.from, message.to, message.bytes, index).unwrap();
        }
    }
    ends
}

fn naive_ends(platform: &Platform, messages: &[Message]) -> Vec<f64> {
    let model = NetworkModel::default();
    let links: Vec<Link> = (0..platform.link_count()).map(|link| platform.link(link)).collect();
    let (mut flows, mut drain_starts, mut remaining) = (Vec::new(), Vec::new(), Vec::new());
    for message in messages {
        let (mut forward, mut reverse) = (Vec::new(), Vec::new());
        platform.route(message.from, message.to, &mut forward);
        platform.route(message.to, message.from, &mut reverse);
        let route = || forward.iter().map(|&link| links[link as usize]);
        let latency: f64 = route().map(|link| link.latency).sum();
        flows.push(Flow {
            penalty: route().fold(latency, |sum, link| sum + model.weight_s() / link.bandwidth),
            cap: route().fold(model.tcp_gamma / (2.0 * latency), |cap, link| cap.min(link.bandwidth)),
            crossings: forward
                .iter()
                .map(|&link| (link, 1.0))
                .chain(reverse.iter().map(|&link| (link, 0.05)))
                .collect(),
        });
        let wire_bytes = message.bytes as f64 + 16.0;
        let (latency_factor, bandwidth_factor) = model.factors(wire_bytes);
        drain_starts.push(message.start + latency * latency_factor);
        remaining.push(wire_bytes / bandwidth_factor);
    }
    let (mut now, mut ends) = (0.0, vec![f64::INFINITY; messages.len()]);
    while ends.contains(&f64::INFINITY) {
        let draining: Vec<usize> =
            (0..flows.len()).filter(|&flow| drain_starts[flow] <= now && now < ends[flow]).collect();
        let shares =
            reference::shares(&links, &draining.iter().map(|&flow| &flows[flow]).collect::<Vec<_>>());
        let next_start = drain_starts.iter().copied().filter(|&start| start > now);
        let next_end = draining.iter().zip(&shares).map(|(&flow, share)| now + remaining[flow] / share);
        let next = next_start.chain(next_end).fold(f64::INFINITY, f64::min);
        for (&flow, share) in draining.iter().zip(&shares) {
            remaining[flow] -= share * (next - now);
            if remaining[flow] < 1e-6 {
                ends[flow] = next;
            }
        }
        now = next;
    }
    ends
}
