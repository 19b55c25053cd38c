//! The checks for closures: each goes from clean to leaking.

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::LazyLock;
use std::{fs, mem, panic};

use smpi_leakcheck::{Check, HeapCheck, HeapChecked, TrackingAllocator};

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

/// Checks for one finding that points at the line before the caller's.
#[track_caller]
fn check_finding(checked: &HeapChecked, check: Check, bytes: u64) {
    let [finding] = &checked.report.findings[..] else { panic!("{}", checked.report) };
    assert_eq!((finding.check, finding.bytes), (check, bytes));
    assert!(finding.place.file.ends_with("tests/heap_check.rs"), "{}", checked.report);
    assert_eq!(finding.place.line, panic::Location::caller().line() - 1);
    assert!(fs::read_to_string(checked.profile.as_ref().unwrap()).unwrap().contains("dhatFileVersion"));
    assert!(panic::catch_unwind(|| checked.snapshot().len()).is_err());
}

#[test]
fn a_clean_closure_has_exact_figures_and_no_profile() {
    let checked = HeapCheck::new("clean").run(|| vec![0_u8; 100]);
    assert_eq!(checked.snapshot(), "steps        32\nallocations  32\npeak bytes   100\nheld bytes   0\n");
    assert_eq!(checked.profile, None);
}

#[test]
fn a_static_that_is_built_once_is_no_leak_even_in_a_late_step() {
    static TABLE: LazyLock<Vec<u8>> = LazyLock::new(|| vec![1; 64]);
    HeapCheck::new("lazy").run_on(|| (), |(), step| (step == 20).then(|| TABLE[0])).assert_clean();
}

#[test]
fn a_forgotten_block_is_a_leak_at_its_line() {
    let checked = HeapCheck::new("a/../leak").run(|| mem::forget(black_box(vec![0_u8; 10])));
    check_finding(&checked, Check::Heap, 320);
    assert!(checked.profile.unwrap().ends_with("dhat-a----leak.json"));
}

#[test]
fn a_list_that_outlives_the_check_is_a_leak_although_it_seldom_allocates() {
    let mut log = Vec::new();
    let checked = HeapCheck::new("log").run(|| log.push(0_u64));
    check_finding(&checked, Check::Heap, 256);
}

#[test]
fn a_state_that_grows_is_growth_at_the_growing_line_and_not_the_largest() {
    let build = || (vec![0_u8; 100_000], Vec::with_capacity(32));
    let checked = HeapCheck::new("grows").run_on(build, |state, _| state.1.push(vec![0_u8; 10]));
    check_finding(&checked, Check::Growth, 160);
}

#[test]
fn a_bounded_cache_is_clean_given_the_steps_to_fill_it() {
    let step = |cache: &mut VecDeque<_>, _| {
        cache.push_front(vec![0_u8; 10]);
        cache.truncate(50);
    };
    assert_eq!(HeapCheck::new("filling").run_on(VecDeque::new, step).report.findings.len(), 1);
    HeapCheck::new("full").steps(128).run_on(VecDeque::new, step).assert_clean();
}

#[test]
fn a_finding_names_the_function_and_its_callers() {
    struct Cache;
    impl Cache {
        fn new() -> Cache {
            mem::forget(black_box(vec![0_u8; 10]));
            Cache
        }
    }
    let report = HeapCheck::new("callers").run(|| (Cache::new(), 0)).report;
    let functions = Vec::from_iter(report.findings[0].stack.iter().map(|frame| &frame.function));
    assert_eq!(functions, ["Cache::new", "heap_check::a_finding_names_the_function_and_its_callers"]);
}

#[test]
fn a_cache_that_was_full_before_the_check_is_clean() {
    let mut cache = VecDeque::from(vec![vec![0_u8; 10]; 1000]);
    let step = || {
        cache.pop_back();
        cache.push_front(vec![0_u8; 10]);
    };
    HeapCheck::new("prefilled").run(step).assert_clean();
}

#[test]
fn printing_is_clean_and_hides_no_leak() {
    let print = || {
        println!("{:?}", [[1; 8]; 4]);
        eprintln!("{}", std::backtrace::Backtrace::force_capture().to_string().len());
        assert!(panic::catch_unwind(|| panic!("an expected panic")).is_err());
    };
    HeapCheck::new("prints").run(print).assert_clean();

    let mut log = String::new();
    let checked = HeapCheck::new("prints-and-logs").run(|| (print(), log.push_str("12345678")));
    check_finding(&checked, Check::Heap, 256);
}
