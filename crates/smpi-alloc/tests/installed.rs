//! Exact figures on planted allocations.

use std::collections::HashMap;
use std::hint::black_box;
use std::process::Command;
use std::sync::Barrier;
use std::{env, mem, panic, thread};

use smpi_alloc::{AllocationSite, Gauge, ProfileError, TrackingAllocator, measure, profile};

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

const BLOCK_LINE: u32 = line!() + 2;
fn block(bytes: usize) -> Vec<u8> {
    black_box(Vec::with_capacity(bytes))
}

/// Net bytes, peak bytes and allocations.
fn figures<T>(work: impl FnOnce() -> T) -> (i64, u64, u64) {
    let (_, heap) = measure(work).unwrap();
    (heap.net_bytes, heap.peak_bytes, heap.allocations)
}

fn lines(sites: &[AllocationSite]) -> Vec<(u32, u64, u64)> {
    sites.iter().map(|site| (site.frame.line, site.bytes, site.blocks)).collect()
}

#[test]
fn a_leak_shows_and_its_repair_is_clean() {
    assert_eq!(figures(|| ()), (0, 0, 0));
    assert_eq!(figures(|| mem::forget(block(777))), (777, 777, 1));
    assert_eq!(figures(|| drop(block(777))), (0, 777, 1));
    assert_eq!(figures(|| black_box(vec![0_u8; 50])), (50, 50, 1));
}

#[test]
fn the_peak_is_the_most_that_is_live_at_once() {
    let work = || {
        drop((block(100), block(200)));
        drop(block(250));
    };
    assert_eq!(figures(work), (0, 300, 3));
}

#[test]
fn freeing_an_older_block_is_negative() {
    let older = block(64);
    assert_eq!(figures(|| drop(older)), (-64, 0, 0));
}

#[test]
fn resizing_counts_the_difference() {
    let work = || {
        let mut bytes = block(100);
        bytes.reserve_exact(1000);
        black_box(&mut bytes).shrink_to(10);
        bytes
    };
    assert_eq!(figures(work), (10, 1000, 1));
}

#[test]
fn nested_measurements_keep_their_own_peaks() {
    for (earlier, outer_peak) in [(1000, 1000), (5, 110)] {
        let outer = figures(|| {
            drop(block(earlier));
            let kept = block(10);
            assert_eq!(figures(|| drop(block(100))), (0, 100, 1));
            kept
        });
        assert_eq!(outer, (10, outer_peak, 3));
    }
}

#[test]
fn a_panic_in_an_inner_measurement_leaves_the_outer_one_right() {
    let (net_bytes, peak_bytes, _) = figures(|| {
        drop(block(100_000));
        // Unlike `panic!`, this prints nothing and so keeps no buffer.
        assert!(panic::catch_unwind(|| measure(|| panic::resume_unwind(Box::new(())))).is_err());
        block(7)
    });
    assert_eq!((net_bytes, peak_bytes), (7, 100_000));
}

#[test]
fn parallel_threads_see_only_their_own_blocks() {
    let all_allocated = &Barrier::new(4);
    thread::scope(|scope| {
        for bytes in [10, 200, 3000, 40_000] {
            scope.spawn(move || {
                let work = || (all_allocated.wait(), block(bytes), all_allocated.wait());
                assert_eq!(figures(work), (bytes as i64, bytes as u64, 1));
            });
        }
    });
}

#[test]
fn gauges_follow_live_bytes_and_may_end_in_any_order() {
    let first = Gauge::start().unwrap();
    let kept = block(30);
    let second = Gauge::start().unwrap();
    assert_eq!((first.net_bytes(), second.net_bytes()), (30, 0));
    drop(first);
    drop(kept);
    assert_eq!(second.net_bytes(), -30);
}

#[test]
fn a_profile_names_the_planted_lines() {
    let map_line = line!() + 5;
    let profile = profile(|| {
        mem::forget(block(777));
        drop(block(5000));
        let mut map = HashMap::new();
        map.insert(1_u64, 2_u64);
        drop(black_box(map));
    })
    .unwrap();

    let leaked = profile.leaked_sites();
    assert_eq!(lines(&leaked), [(BLOCK_LINE, 777, 1)]);
    assert_eq!(leaked[0].frame.file, "tests/installed.rs");
    assert_eq!(leaked[0].frame.function, "installed::block");
    assert_eq!(Vec::from_iter(leaked[0].callers.iter().map(|frame| frame.line)), [map_line - 3]);
    let top = lines(&profile.top_sites());
    assert_eq!((top.len(), top[0], top[1].0), (2, (BLOCK_LINE, 5777, 2), map_line));
    let json: serde_json::Value = serde_json::from_str(&profile.json()).unwrap();
    assert_eq!(json["dhatFileVersion"], 2);
    let frames = &json["ftbl"].as_array().unwrap()[1..];
    assert!(
        frames.iter().all(|frame| frame.as_str().unwrap().contains("(tests/installed.rs:")),
        "{frames:?}"
    );
}

#[test]
fn what_an_interface_allocates_can_be_charged_to_its_caller() {
    let profile = profile(|| drop(block(50))).unwrap();
    let charged = profile.charged_to_callers_of(|frame| frame.line == BLOCK_LINE);
    assert_eq!(lines(&charged.top_sites()), [(line!() - 2, 50, 1)]);
}

#[test]
fn a_profile_follows_blocks_that_change_threads() {
    let profile = profile(|| {
        for _ in 0..20 {
            let ours = block(64);
            drop(thread::spawn(move || (mem::forget(block(3)), drop(ours), block(64))).join());
        }
    });
    assert_eq!(lines(&profile.unwrap().leaked_sites()), [(BLOCK_LINE, 60, 20)]);
}

#[test]
fn a_measurement_inside_a_profile_is_exact() {
    profile(|| assert_eq!(figures(|| block(777)), (777, 777, 1))).unwrap();
}

#[test]
fn parallel_profiles_take_turns() {
    thread::scope(|scope| {
        for bytes in [11, 22, 33] {
            scope.spawn(move || {
                let profile = profile(|| mem::forget(block(bytes))).unwrap();
                assert_eq!(lines(&profile.top_sites()), [(BLOCK_LINE, bytes as u64, 1)]);
            });
        }
    });
}

#[test]
fn a_nested_profile_is_refused() {
    profile(|| assert!(matches!(profile(|| ()), Err(ProfileError::Nested)))).unwrap();
}

#[test]
fn profiling_works_again_after_a_panic() {
    assert!(panic::catch_unwind(|| profile(|| panic::resume_unwind(Box::new(())))).is_err());
    assert_eq!(profile(|| drop(block(9))).unwrap().top_sites()[0].bytes, 9);
}

#[test]
#[cfg(unix)]
fn a_profile_prints_nothing() {
    for capture in ["--nocapture", "--show-output"] {
        let arguments = ["--exact", "a_profile_names_the_planted_lines", capture];
        let output = Command::new(env::current_exe().unwrap()).args(arguments).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains("1 passed") && !printed.contains("dhat"), "{printed}");
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    }
}
