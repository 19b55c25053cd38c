//! The checks for closures that use threads, beside threads that have nothing to do with them.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{mem, thread};

use smpi_leakcheck::{Check, HeapCheck, HeapChecked, TrackingAllocator};

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

const BLOCK_LINE: u32 = line!() + 2;
fn block() -> Vec<u8> {
    black_box(vec![1; 100])
}

fn leak() {
    mem::forget(block());
}

/// Checks for one finding at `block`, and returns its bytes.
#[track_caller]
fn check_finding(checked: &HeapChecked, check: Check) -> u64 {
    let [finding] = &checked.report.findings[..] else { panic!("{}", checked.report) };
    let found = (finding.check, finding.place.file.as_str(), finding.place.line);
    assert_eq!(found, (check, "tests/threads.rs", BLOCK_LINE), "{}", checked.report);
    finding.bytes
}

type Job = Box<dyn FnOnce() + Send>;

/// A thread that runs jobs until the sender is dropped.
fn pool() -> Sender<Job> {
    let (sender, jobs) = mpsc::channel::<Job>();
    thread::spawn(move || jobs.into_iter().for_each(|job| job()));
    sender
}

fn run_in(pool: &Sender<Job>, job: fn()) {
    let (sender, done) = mpsc::channel();
    let job = move || {
        job();
        sender.send(()).unwrap();
    };
    pool.send(Box::new(job)).unwrap();
    done.recv().unwrap();
}

#[test]
fn workers_that_free_all_are_clean() {
    let check = HeapCheck::new("workers");
    let joined = check.run(|| thread::spawn(|| drop(vec![1_u8; 4096])).join().unwrap());
    joined.assert_clean();
    assert!(joined.report.unchecked.is_empty());
    check.run(|| thread::scope(|scope| [(); 3].map(|()| drop(scope.spawn(block))))).assert_clean();
    check.run(|| thread::spawn(|| println!("{:?}", &block()[..4])).join()).assert_clean();
    check.run(|| thread::spawn(|| (block(), thread::sleep(Duration::from_millis(20))))).assert_clean();
}

#[test]
fn a_block_may_be_freed_on_another_thread() {
    let check = HeapCheck::new("handed");
    check.run(|| thread::spawn(block).join()).assert_clean();
    let send = |pool: &Sender<Job>, pause| {
        let block = block();
        let job = move || {
            thread::sleep(Duration::from_millis(pause));
            drop(block);
        };
        pool.send(Box::new(job)).unwrap();
    };
    check.run_on(pool, |pool, _| send(pool, 0)).assert_clean();
    let older = pool();
    check.run(|| send(&older, 0)).assert_clean();
    // The queue grows for as long as the steps last.
    check.run(|| send(&older, 15)).assert_clean();
}

#[test]
fn a_workers_leak_is_found_at_its_line() {
    let checked = HeapCheck::new("worker").run(|| thread::spawn(|| thread::spawn(leak).join()).join());
    assert_eq!(check_finding(&checked, Check::Heap), 3200);
}

#[test]
fn a_pool_that_is_older_than_the_check_is_checked_and_may_be_shared() {
    let pool = pool();
    thread::scope(|scope| {
        scope.spawn(|| HeapCheck::new("pool-clean").run(|| run_in(&pool, || drop(block()))).assert_clean());
        check_finding(&HeapCheck::new("pool-leak").run(|| run_in(&pool, leak)), Check::Heap);
    });
}

#[test]
fn what_a_worker_piles_up_is_growth() {
    let start = || {
        let (sender, steps) = mpsc::sync_channel(0);
        thread::spawn(move || Vec::from_iter(steps.into_iter().map(|()| block())).len());
        sender
    };
    let checked = HeapCheck::new("hoard").run_on(start, |worker, _| worker.send(()).unwrap());
    check_finding(&checked, Check::Growth);
}

#[test]
fn a_neighbour_that_leaks_changes_nothing() {
    let is_done = AtomicBool::new(false);
    let (clean, leaking) = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                thread::spawn(leak).join().unwrap();
                thread::sleep(Duration::from_micros(200));
            }
        });
        let check = HeapCheck::new("neighbour");
        let checked = (check.run(|| thread::spawn(block).join()), check.run(leak));
        is_done.store(true, Ordering::Relaxed);
        checked
    });
    clean.assert_clean();
    assert_eq!(check_finding(&leaking, Check::Heap), 3200);
}
