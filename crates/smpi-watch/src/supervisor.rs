//! Waits for the command, and sees to it that none of its processes outlasts a watch that is stopped or killed.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

/// How often the signals and the clock are looked at.
const TICK: Duration = Duration::from_millis(50);
/// How long a command has to act on a Ctrl-C of its own before it is ended.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);

/// Set for good by a signal, so that what was seen is reported, and one that comes between two runs is not lost.
static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let is_interrupted = Arc::default();
    // A handler would undo `nohup`, for the command too.
    for signal in [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal)) {
        flag::register(signal, Arc::clone(&is_interrupted)).expect("these signals can be caught");
    }
    is_interrupted
});

/// Why a watch ended its command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It was sent a signal, as by Ctrl-C.
    Interrupted,
    /// The time limit had passed.
    TimedOut,
}

pub(crate) struct Supervisor {
    child: Child,
    /// A process of its own, since it must still act when this one is killed.
    guard: Child,
}

impl Supervisor {
    /// If this process dies, the `temporary` folder is removed.
    pub(crate) fn start(mut command: Command, temporary: Option<&Path>) -> io::Result<Supervisor> {
        LazyLock::force(&IS_INTERRUPTED);
        let mut child = command.spawn()?;
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", include_str!("guard.sh"), "smpi", &child.id().to_string()]).args(temporary);
        guard.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let guard = guard.spawn().inspect_err(|_| drop((child.kill(), child.wait())))?;
        Ok(Supervisor { child, guard })
    }

    /// Calls `meanwhile` at every tick.
    pub(crate) fn wait(
        self,
        time_limit: Option<Duration>,
        mut meanwhile: impl FnMut(),
    ) -> io::Result<(ExitStatus, Option<Stop>)> {
        let (Supervisor { mut child, mut guard }, start) = (self, Instant::now());
        let (sender, ended) = mpsc::channel();
        thread::Builder::new().spawn(move || sender.send(child.wait()))?;
        let (status, stop) = loop {
            let status = ended.recv_timeout(TICK).ok();
            if IS_INTERRUPTED.load(Ordering::Relaxed) {
                break (status.or_else(|| ended.recv_timeout(INTERRUPT_GRACE).ok()), Some(Stop::Interrupted));
            }
            if status.is_some() {
                break (status, None);
            }
            if time_limit.is_some_and(|limit| start.elapsed() > limit) {
                break (None, Some(Stop::TimedOut));
            }
            meanwhile();
        };
        let order = if status.is_some() { "done\n" } else { "stop\n" };
        let _ = guard.stdin.take().map(|mut input| input.write_all(order.as_bytes()));
        guard.wait()?;
        Ok((status.map_or_else(|| ended.recv().map_err(io::Error::other), Ok)??, stop))
    }
}

fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 != 0)
}
