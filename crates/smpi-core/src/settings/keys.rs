//! The table of keys: each one's spellings, and how its value is read and stored.

use super::network::ModelKind;
use super::{SettingError, Settings, TraceFormat};
use crate::input::{quoted, suggestion};
use crate::platform::Overhead;
use crate::platform::quantity::{
    bandwidth, duration, non_negative, number, one_of, positive, positive_duration, signed_duration, speed,
    whole,
};

pub(super) struct Key {
    /// SimGrid 3.32's name, then older and newer ones that differ by more than `_` for `-`.
    spellings: &'static [&'static str],
    setter: Setter,
}

type Setter = fn(&mut Settings, &str) -> Result<(), String>;

/// `smpirun` puts these on the command line, which wins over a platform's `<config>`.
pub(super) const FIXED_BY_SMPIRUN: [&str; 2] = ["network/model", "surf/precision"];

pub(super) const KEYS: &[Key] = &[
    // Point-to-point
    key(&["smpi/async-small-thresh", "smpi/async_small_thres"], |to, text| {
        store(&mut to.eager_below, bytes(text))
    }),
    key(&["smpi/send-is-detached-thresh", "smpi/send_is_detached_thres"], |to, text| {
        store(&mut to.detached_below, bytes(text))
    }),
    key(&["smpi/backlog-limit"], |to, text| store(&mut to.backlog_limit, bytes(text))),
    key(&["smpi/os"], |to, text| store(&mut to.overheads.send, Overhead::parse(text))),
    key(&["smpi/ois"], |to, text| store(&mut to.overheads.isend, Overhead::parse(text))),
    key(&["smpi/or"], |to, text| store(&mut to.overheads.receive, Overhead::parse(text))),
    key(&["smpi/test"], |to, text| store(&mut to.test_seconds, duration(text))),
    key(&["smpi/iprobe"], |to, text| store(&mut to.probe_seconds, duration(text))),
    key(&["smpi/iprobe-cpu-usage"], |to, text| store(&mut to.probe_cpu_usage, positive(text))),
    key(&["smpi/grow-injected-times"], |to, text| store(&mut to.grow_poll_times, boolean(text))),
    key(&["smpi/poll-limit"], |to, text| {
        store(&mut to.poll_limit, positive(text).map(|polls| Some(polls.ceil() as u32)))
    }),
    // The run
    key(&["smpi/init"], |to, text| store(&mut to.init_seconds, duration(text))),
    key(&["smpi/finalization-barrier"], |to, text| store(&mut to.finalization_barrier, boolean(text))),
    key(&["smpi/simulate-computation"], |to, text| {
        store(&mut to.measures_computation, boolean(text))?;
        store(&mut to.simulate_computation, boolean(text))
    }),
    key(&["smpi/wtime"], |to, text| store(&mut to.clock_seconds, duration(text))),
    key(&["smpi/host-speed", "smpi/running-power"], |to, text| store(&mut to.host_speed, speed(text))),
    key(&["smpi/display-timing"], |to, text| store(&mut to.display_timing, boolean(text))),
    key(&["smpi/errors-are-fatal"], |to, text| store(&mut to.errors_are_fatal, boolean(text))),
    key(&["smpi/comp-adjustment-file"], |to, text| store(&mut to.comp_adjustment_file, optional(text))),
    // Collectives
    key(&["smpi/coll-selector"], |to, text| store(&mut to.selector, name(text).map(Some))),
    key(&["smpi/gather"], |to, text| choose(to, "gather", text)),
    key(&["smpi/allgather"], |to, text| choose(to, "allgather", text)),
    key(&["smpi/allgatherv"], |to, text| choose(to, "allgatherv", text)),
    key(&["smpi/allreduce"], |to, text| choose(to, "allreduce", text)),
    key(&["smpi/reduce_scatter"], |to, text| choose(to, "reduce_scatter", text)),
    key(&["smpi/scatter"], |to, text| choose(to, "scatter", text)),
    key(&["smpi/barrier"], |to, text| choose(to, "barrier", text)),
    key(&["smpi/alltoall"], |to, text| choose(to, "alltoall", text)),
    key(&["smpi/alltoallv"], |to, text| choose(to, "alltoallv", text)),
    key(&["smpi/bcast"], |to, text| choose(to, "bcast", text)),
    key(&["smpi/reduce"], |to, text| choose(to, "reduce", text)),
    // The network
    key(&["network/model"], |to, text| store(&mut to.network.kind, model(text))),
    key(&["smpi/lat-factor"], |to, text| to.network.latency.set_steps(text, non_negative)),
    key(&["smpi/bw-factor"], |to, text| to.network.bandwidth.set_steps(text, positive)),
    key(&["network/latency-factor"], |to, text| to.network.latency.set_constant_or_steps(text, non_negative)),
    key(&["network/bandwidth-factor"], |to, text| to.network.bandwidth.set_constant_or_steps(text, positive)),
    key(&["network/weight-S"], |to, text| store(&mut to.network.weight_s, non_negative(text).map(Some))),
    key(&["network/TCP-gamma"], |to, text| store(&mut to.network.tcp_gamma, window(text))),
    key(&["network/crosstraffic"], |to, text| store(&mut to.network.cross_traffic, boolean(text))),
    key(&["network/loopback-bw"], |to, text| store(&mut to.network.loopback.bandwidth, bandwidth(text))),
    key(&["network/loopback-lat"], |to, text| store(&mut to.network.loopback.latency, duration(text))),
    key(&["surf/precision", "precision/timing"], |to, text| {
        store(&mut to.network.time_precision, positive_duration(text))
    }),
    key(&["maxmin/precision", "precision/work-amount"], |_, text| fraction(text).map(drop)),
    // Tracing
    key(&["tracing"], |to, text| store(&mut to.tracing.tracing, boolean(text))),
    key(&["tracing/smpi"], |to, text| store(&mut to.tracing.smpi, boolean(text))),
    key(&["tracing/filename"], |to, text| store(&mut to.tracing.filename, optional(text))),
    key(&["tracing/smpi/format"], |to, text| store(&mut to.tracing.format, trace_format(text))),
    key(&["tracing/smpi/format/ti-one-file"], |to, text| store(&mut to.tracing.one_file, boolean(text))),
    key(&["tracing/comment"], |to, text| store(&mut to.tracing.comment, optional(text))),
    key(&["tracing/comment-file"], |to, text| store(&mut to.tracing.comment_file, optional(text))),
    key(&["tracing/smpi/group"], |to, text| store(&mut to.tracing.group, boolean(text))),
    key(&["tracing/smpi/computing"], |to, text| store(&mut to.tracing.computing, boolean(text))),
    key(&["tracing/smpi/sleeping"], |to, text| store(&mut to.tracing.sleeping, boolean(text))),
    key(&["tracing/smpi/internals"], |to, text| store(&mut to.tracing.internals, boolean(text))),
    key(&["tracing/smpi/display-sizes"], |to, text| store(&mut to.tracing.display_sizes, boolean(text))),
    key(&["smpi/trace-call-location"], |to, text| store(&mut to.tracing.call_location, boolean(text))),
    key(&["tracing/precision"], |to, text| store(&mut to.tracing.precision, decimals(text))),
    key(&["tracing/disable-destroy"], |to, text| store(&mut to.tracing.disable_destroy, boolean(text))),
    key(&["tracing/basic"], |to, text| store(&mut to.tracing.basic, boolean(text))),
    key(&["tracing/categorized"], |_, text| no_resource_tracing(text)),
    key(&["tracing/uncategorized"], |_, text| no_resource_tracing(text)),
    key(&["tracing/platform"], |_, text| no_resource_tracing(text)),
    key(&["tracing/actor"], |_, text| only_off(text, "tracing actors")),
    key(&["tracing/vm"], |_, text| only_off(text, "tracing virtual machines")),
    // Only the values that describe this simulator
    key(&["network/optim"], |_, text| one_of(text, &[("Lazy", ()), ("Full", ())])),
    key(&["cpu/optim"], |_, text| one_of(text, &[("Lazy", ()), ("Full", ()), ("TI", ())])),
    key(&["cpu/model"], |_, text| one_of(text, &[("Cas01", ())])),
    key(&["host/model"], |_, text| one_of(text, &[("default", ()), ("compound", ())])),
    key(&["network/solver"], |_, text| one_of(text, &[("maxmin", ())])),
    key(&["cpu/solver"], |_, text| one_of(text, &[("maxmin", ())])),
    key(&["maxmin/concurrency-limit"], |_, text| one_of(text, &[("-1", ())])),
    // Checked, but without effect: leaks are always listed, and the rest tune SimGrid's own process
    key(&["smpi/list-leaks"], |_, text| number(text).map(drop)),
    key(&["smpi/display-allocs"], |_, text| boolean(text).map(drop)),
    key(&["smpi/pedantic"], |_, text| boolean(text).map(drop)),
    key(&["smpi/cpu-threshold"], |_, text| signed_duration(text).map(drop)),
    key(&["smpi/privatization", "smpi/privatize-global-variables"], |_, text| privatization(text).map(drop)),
    key(&["smpi/keep-temps"], |_, text| boolean(text).map(drop)),
    key(&["smpi/tmpdir"], |_, text| name(text).map(drop)),
    key(&["contexts/factory"], |_, text| name(text).map(drop)),
    key(&["contexts/stack-size"], |_, text| whole(text).map(drop)),
    key(&["contexts/guard-size"], |_, text| whole(text).map(drop)),
    key(&["contexts/nthreads"], |_, text| number(text).map(drop)),
    key(&["contexts/synchro"], |_, text| name(text).map(drop)),
    key(&["cpu/maxmin-selective-update"], |_, text| boolean(text).map(drop)),
    key(&["network/maxmin-selective-update"], |_, text| boolean(text).map(drop)),
    key(&["debug/clean-atexit", "clean-atexit"], |_, text| boolean(text).map(drop)),
    key(&["debug/verbose-exit", "verbose-exit"], |_, text| boolean(text).map(drop)),
    key(&["exception/cutpath"], |_, text| boolean(text).map(drop)),
    key(&["smpi/privatize-libs"], |_, _| Ok(())),
    key(&["smpi/shared-malloc"], |_, text| name(text).map(drop)),
    key(&["smpi/shared-malloc-blocksize"], |_, text| positive(text).map(drop)),
    key(&["smpi/shared-malloc-hugepage"], |_, _| Ok(())),
    key(&["smpi/auto-shared-malloc-thresh"], |_, text| non_negative(text).map(drop)),
    // Checked, but without effect: they tune disks, or a model, plugin or trace that is refused
    key(&["disk/model"], |_, text| name(text).map(drop)),
    key(&["disk/solver"], |_, text| name(text).map(drop)),
    key(&["host/solver"], |_, text| name(text).map(drop)),
    key(&["bmf/max-iterations"], |_, text| whole(text).map(drop)),
    key(&["bmf/precision"], |_, text| positive(text).map(drop)),
    key(&["ns3/TcpModel"], |_, text| name(text).map(drop)),
    key(&["ns3/seed"], |_, _| Ok(())),
    key(&["smpi/IB-penalty-factors"], |_, text| {
        text.split(';').try_for_each(|factor| number(factor).map(drop))
    }),
    key(&["plugin/dvfs/governor"], |_, text| name(text).map(drop)),
    key(&["plugin/dvfs/min-pstate"], |_, text| number(text).map(drop)),
    key(&["plugin/dvfs/max-pstate"], |_, text| number(text).map(drop)),
    key(&["plugin/dvfs/sampling-rate"], |_, text| number(text).map(drop)),
    key(&["model-check/timeout"], |_, text| boolean(text).map(drop)),
    key(&["path"], |_, _| Ok(())),
    key(&["tracing/platform/topology"], |_, text| boolean(text).map(drop)),
    key(&["tracing/disable_link"], |_, text| boolean(text).map(drop)),
    key(&["tracing/disable_power"], |_, text| boolean(text).map(drop)),
];

/// Finds a key by any spelling, in any letter case, with `_` and `-` alike.
pub(super) fn find(text: &str) -> Result<&'static Key, SettingError> {
    fn folded(text: &str) -> impl Iterator<Item = u8> {
        text.trim().bytes().map(|byte| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() })
    }
    let found =
        KEYS.iter().find(|key| key.spellings.iter().any(|spelling| folded(spelling).eq(folded(text))));
    found.ok_or_else(|| {
        let hint = suggestion(text, KEYS.iter().map(Key::name));
        SettingError(format!("unknown or unsupported setting {}{hint}", quoted(text)))
    })
}

impl Key {
    pub(super) fn name(&self) -> &'static str {
        self.spellings[0]
    }

    pub(super) fn set(&self, settings: &mut Settings, value: &str) -> Result<(), SettingError> {
        (self.setter)(settings, value.trim())
            .map_err(|cause| SettingError(format!("{}: {cause}", self.name())))
    }
}

const fn key(spellings: &'static [&'static str], setter: Setter) -> Key {
    Key { spellings, setter }
}

fn store<T>(field: &mut T, value: Result<T, String>) -> Result<(), String> {
    *field = value?;
    Ok(())
}

fn choose(settings: &mut Settings, collective: &str, text: &str) -> Result<(), String> {
    let algorithm = name(text)?;
    settings.algorithms.retain(|(earlier, _)| earlier != collective);
    settings.algorithms.push((collective.to_owned(), algorithm));
    Ok(())
}

fn boolean(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "yes" | "on" | "true" | "1" => Ok(true),
        "no" | "off" | "false" | "0" => Ok(false),
        _ => Err(format!("{} is neither yes nor no", quoted(text))),
    }
}

fn bytes(text: &str) -> Result<u64, String> {
    let value = non_negative(text)?;
    if value.fract() != 0.0 {
        return Err(format!("{} is not a whole number of bytes", quoted(text)));
    }
    Ok(value as u64)
}

fn name(text: &str) -> Result<String, String> {
    optional(text)?.ok_or_else(|| "the value is missing".to_owned())
}

fn optional(text: &str) -> Result<Option<String>, String> {
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

fn model(text: &str) -> Result<ModelKind, String> {
    one_of(text, &[("SMPI", ModelKind::Smpi), ("LV08", ModelKind::Lv08), ("CM02", ModelKind::Cm02)])
}

/// SimGrid takes a window of zero to mean no window.
fn window(text: &str) -> Result<f64, String> {
    non_negative(text).map(|bytes| if bytes == 0.0 { f64::INFINITY } else { bytes })
}

fn fraction(text: &str) -> Result<f64, String> {
    let value = positive(text)?;
    if value < 1.0 { Ok(value) } else { Err(format!("{} is not below 1", quoted(text))) }
}

fn trace_format(text: &str) -> Result<TraceFormat, String> {
    one_of(text, &[("Paje", TraceFormat::Paje), ("TI", TraceFormat::TimeIndependent)])
}

fn decimals(text: &str) -> Result<Option<usize>, String> {
    const MOST: u32 = 30;
    match whole(text)? {
        decimals @ ..=MOST => Ok(Some(decimals as usize)),
        decimals => Err(format!("{decimals} decimals is more than the limit of {MOST}")),
    }
}

fn no_resource_tracing(text: &str) -> Result<(), String> {
    only_off(text, "tracing the use of hosts and links")
}

fn only_off(text: &str, feature: &str) -> Result<(), String> {
    if boolean(text)? { Err(format!("{feature} is not supported")) } else { Ok(()) }
}

fn privatization(text: &str) -> Result<(), String> {
    boolean(text)
        .map(drop)
        .or_else(|_| one_of(text, &[("yes", ()), ("no", ()), ("mmap", ()), ("dlopen", ())]))
}
