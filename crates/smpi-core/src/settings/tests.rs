//! Tests of the keys, their values and their refusals.

use super::*;

fn with(text: &str) -> Settings {
    let mut settings = Settings::default();
    settings.apply(text).unwrap();
    settings
}

fn refusal(text: &str) -> String {
    Settings::default().apply(text).unwrap_err().to_string()
}

#[test]
fn a_factor_applies_strictly_above_its_bound() {
    let network = Settings::default().network;
    assert_eq!(network.factors(257.0), (2.01467, 0.812084));
    assert_eq!(network.factors(258.0), (1.95341, 0.338112));
    assert_eq!(network.factors(1e9), (11.6436, 0.940694));
    let network = with("smpi/lat-factor:1000:3;100:2; network/bandwidth-factor:0:0.5").network;
    assert_eq!(
        [100.0, 1000.0, 1001.0].map(|size| network.factors(size)),
        [(1.0, 0.5), (2.0, 0.5), (3.0, 0.5)]
    );
}

#[test]
fn each_model_has_its_own_defaults_whatever_the_order_of_keys() {
    let figures = |text| (with(text).network.factors(100.0), with(text).network.weight_s());
    assert_eq!(figures("network/model:LV08"), ((13.01, 0.97), 20537.0));
    assert_eq!(figures("network/model:cm02 smpi/bw-factor:0:0.1"), ((1.0, 1.0), 0.0));
    assert_eq!(figures("network/latency-factor:5"), ((2.01467, 0.812084), 8775.0));
    assert_eq!(figures("network/latency-factor:5,network/weight-S:7,network/model:LV08"), ((5.0, 0.97), 7.0));
    assert_eq!(figures("network/model:LV08,network/latency-factor:5,network/weight-S:7"), ((5.0, 0.97), 7.0));
}

#[test]
fn a_window_of_zero_is_no_window() {
    assert_eq!(with("network/TCP-gamma:0").network.tcp_gamma, f64::INFINITY);
}

#[test]
fn an_overhead_falls_back_to_its_first_piece_and_is_never_negative() {
    let overheads = with("smpi/os:100:10:2;10:1:0.5:9 smpi/or:0:-4:1").overheads;
    assert_eq!([0, 100, 101].map(|bytes| overheads.send.seconds(bytes)), [1.0, 51.0, 212.0]);
    assert_eq!([1, 6].map(|bytes| overheads.receive.seconds(bytes)), [0.0, 2.0]);
    assert_eq!(overheads.isend.seconds(100), 0.0);
}

#[test]
fn older_and_newer_spellings_set_the_same_option() {
    for (spelling, name, value) in [
        ("smpi/async_small_thresh", "smpi/async-small-thresh", "9"),
        ("smpi/async_small_thres", "smpi/async-small-thresh", "9"),
        ("smpi/send_is_detached_thres", "smpi/send-is-detached-thresh", "9"),
        ("smpi/running_power", "smpi/host-speed", "1Gf"),
        ("smpi/reduce-scatter", "smpi/reduce_scatter", "mpich"),
        ("network/weight_S", "network/weight-S", "9"),
        ("precision/timing", "surf/precision", "1e-6"),
    ] {
        assert_eq!(with(&format!("{spelling}:{value}")), with(&format!("{name}:{value}")));
        assert_ne!(with(&format!("{spelling}:{value}")), Settings::default());
    }
}

#[test]
fn the_solver_is_exact_whatever_precision_is_asked_of_it() {
    assert_eq!(with("maxmin/precision:1e-6 precision/work-amount:1e-3"), Settings::default());
}

#[test]
fn a_setting_that_cannot_change_a_run_is_accepted() {
    let idle = "host/model:compound cpu/optim:TI path:~/ disk/model:default maxmin/concurrency-limit:-1 \
                smpi/shared-malloc:local smpi/IB-penalty-factors:0.9;0.9;1.3 tracing/platform:no";
    assert_eq!(with(idle), Settings::default());
    for (text, name) in [
        ("host/model:ptask_L07", "`ptask_L07` is not supported"),
        ("maxmin/concurrency-limit:100", "`100` is not supported"),
        ("tracing/actor:yes", "tracing actors is not supported"),
        ("plugin:host_dvfs", "unsupported setting `plugin`"),
    ] {
        assert!(refusal(text).contains(name), "{text}");
    }
}

#[test]
fn the_last_algorithm_named_for_a_collective_holds() {
    let chosen = with("smpi/bcast:flattree smpi/bcast:binomial_tree").algorithms;
    assert_eq!(chosen, [("bcast".to_owned(), "binomial_tree".to_owned())]);
}

#[test]
fn the_trace_file_is_named_after_the_format_unless_given() {
    assert_eq!(with("tracing:yes").tracing().filename(), "smpi_simgrid.trace");
    assert_eq!(with("tracing/smpi/format:TI").tracing().filename(), "smpi_simgrid.txt");
    assert_eq!(with("tracing/filename:a tracing/smpi/format:TI").tracing().filename(), "a");
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    for (text, message) in [
        (
            "smpi/bw-facter:0:1",
            "unknown or unsupported setting `smpi/bw-facter`; did you mean `smpi/bw-factor`?",
        ),
        ("xyzzy:1", "unknown or unsupported setting `xyzzy`"),
        ("smpi/test=1", "the setting `smpi/test=1` is not KEY:VALUE"),
        ("network/model:IB", "network/model: `IB` is not supported; the choices are SMPI, LV08, CM02"),
        ("network/solver:bmf", "network/solver: `bmf` is not supported; the choices are maxmin"),
        (
            "tracing/categorized:yes",
            "tracing/categorized: tracing the use of hosts and links is not supported",
        ),
        ("network/crosstraffic:maybe", "network/crosstraffic: `maybe` is neither yes nor no"),
        ("smpi/bw-factor:0:0", "smpi/bw-factor: `0` is not above zero"),
        ("smpi/init:-1", "smpi/init: `-1` is negative"),
        ("network/weight-S:nan", "network/weight-S: `nan` is outside the range from 1e-30 to 1e30"),
        ("maxmin/precision:1", "maxmin/precision: `1` is not below 1"),
        ("smpi/os:0:1", "smpi/os: `0:1` is not BYTES:SECONDS:SECONDS_PER_BYTE"),
        ("smpi/bcast:", "smpi/bcast: the value is missing"),
        ("tracing/precision:99", "tracing/precision: 99 decimals is more than the limit of 30"),
    ] {
        assert_eq!(refusal(text), message);
    }
}

#[test]
fn the_eager_threshold_may_not_exceed_the_detached_one() {
    assert!(with("smpi/async-small-thresh:65536").validate().is_ok());
    assert!(with("smpi/async-small-thresh:65537").validate().is_err());
    assert!(with("smpi/async-small-thresh:65537 smpi/send-is-detached-thresh:1e6").validate().is_ok());
}
