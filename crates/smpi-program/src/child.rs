//! A rank that is a child process: its start, the waits for its calls, and its end.

mod activity;
mod lanes;
mod launch;
mod memory;
mod output;

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};
use std::rc::{Rc, Weak};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;
use smpi_core::front_end::AddressSpace;

use self::activity::{Absence, Verdict};
use self::lanes::Lanes;
use self::launch::Core;
pub(crate) use self::launch::Launch;
use self::memory::RemoteMemory;
use self::output::Output;
use crate::Program;
use crate::link::{Disconnected, Link, Received, Wait};
use crate::wire::{Hello, Reply};

/// How often a wait for a rank looks at the clock, and at what the rank is doing.
pub(crate) const TICK: Duration = Duration::from_millis(50);
/// The wait for a call that may never come.
const MOMENT: Duration = Duration::from_micros(200);
/// How long a rank that is waiting for an answer gets to flush its output, when the run is stopped.
const GRACE: Duration = Duration::from_millis(500);
/// The socket closes just before the process can be waited for.
const FIRST_PAUSE: Duration = Duration::from_micros(20);
const KEPT_OUTBOX_BYTES: usize = 64 << 10;

pub(crate) struct Child {
    this: Weak<Child>,
    launch: Rc<Launch>,
    record: PathBuf,
    memory: RemoteMemory,
    lanes: Lanes,
    output: Output,
    /// The rank wakes the simulator with a byte on it, and closes it by ending.
    bell: UnixStream,
    /// Once that is closed, the time between two looks at whether the process has ended.
    pause: Cell<Option<Duration>>,
    child: RefCell<process::Child>,
    status: Cell<Option<ExitStatus>>,
    core: Cell<Core>,
    /// Whether it has ever seemed to wait for another rank outside MPI.
    has_spun: Cell<bool>,
    /// Whether its latest reply in lane 0 came with writes.
    has_writes: Cell<bool>,
}

impl Child {
    pub(crate) fn start(launch: &Rc<Launch>, index: u32, record: PathBuf) -> io::Result<Rc<Child>> {
        // Neither has a name, so nobody else can open them.
        let (bell, theirs) = UnixStream::pair()?;
        let (lanes, file) = Lanes::new()?;
        for inherited in [theirs.as_fd(), file.as_fd()] {
            fcntl(inherited, FcntlArg::F_SETFD(FdFlag::empty()))?;
        }
        let mut command = command(&launch.program, index, &record)?;
        let output = Output::of(&mut command, &launch.program)?;
        let child =
            command.env("SMPI_CHANNEL", format!("{},{}", theirs.as_raw_fd(), file.as_raw_fd())).spawn();
        let cannot = |error: io::Error| {
            let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
            let hint =
                if is_denied { "; build a source file first, with `smpi cc` or `smpi c++`" } else { "" };
            io::Error::other(format!("cannot run `{}`: {error}{hint}", launch.program.name_on(index)))
        };
        let child = RefCell::new(child.map_err(cannot)?);
        let started = Rc::new_cyclic(|this| Child {
            this: Weak::clone(this),
            launch: Rc::clone(launch),
            record,
            memory: RemoteMemory::default(),
            lanes,
            output,
            bell,
            pause: Cell::new(None),
            child,
            status: Cell::new(None),
            core: Cell::new(Core::Unneeded),
            has_spun: Cell::new(false),
            has_writes: Cell::new(false),
        });
        launch.admit(&started);
        Ok(started)
    }

    /// More than one once two of its threads have been in MPI at the same time.
    pub(crate) fn lane_count(&self) -> usize {
        self.lanes.count()
    }

    /// Whether it runs at `MPI_THREAD_MULTIPLE`.
    pub(crate) fn allows_threads(&self) -> bool {
        self.lanes.allows_threads()
    }

    /// Whether it does, and several have made calls.
    pub(crate) fn has_calling_threads(&self) -> bool {
        self.allows_threads() && self.lanes.calling_threads() > 1
    }

    /// Whether `receive` would give some at once.
    pub(crate) fn has_calls(&self, lane: usize) -> bool {
        self.lanes.has_batch(lane) || lane == 0 && self.lanes.has_queued()
    }

    /// Whether lane 0 holds calls or writes that were put off, and that another thread may count on.
    pub(crate) fn is_behind(&self) -> bool {
        self.lanes.has_queued() || self.owes_writes()
    }

    fn owes_writes(&self) -> bool {
        self.has_writes.get() && self.lanes.has_unread_reply(0) && !self.lanes.has_batch(0)
    }

    /// A direct read or write must come after those that the rank makes itself.
    fn wait_for_writes(&self) {
        while self.owes_writes() && !self.is_over() {
            self.launch.hurry(self);
            // Not `wait_for_any`: the time at which output is relayed must not depend on this race.
            thread::sleep(FIRST_PAUSE);
            self.catch_up(false, true);
        }
    }

    /// Whether it has ended, or must.
    pub(crate) fn is_over(&self) -> bool {
        self.status.get().is_some() || self.reason_to_stop().is_some()
    }

    /// Whether it can make no call unless another process wakes it.
    pub(crate) fn is_asleep(&self) -> bool {
        self.lanes.is_held(0) && self.memory.has_one_thread() || activity::is_asleep(self.pid())
    }

    /// Under a wrapper script, the rank is not the child.
    fn pid(&self) -> Pid {
        self.memory.pid.get().unwrap_or_else(|| Pid::from_raw(self.child.borrow().id() as i32))
    }

    /// Returns whether the lane has a batch, and not just the wait is over.
    fn wait_for_batch(&self, lane: usize, wait: Wait) -> Result<bool, Disconnected> {
        if self.lanes.has_batch(lane) {
            return Ok(true);
        }
        if self.launch.may_spin() {
            self.lanes.allow_spinning(lane);
            self.launch.spin_until(|| self.lanes.has_batch(lane));
        }
        let start = Instant::now();
        let mut absence = None;
        loop {
            if self.lanes.has_batch(lane) {
                return Ok(true);
            }
            if let Some(reason) = self.reason_to_stop() {
                return Err(Disconnected::Stopped(reason));
            }
            if let Some(status) = self.status.get() {
                return Err(Disconnected::Exited(status));
            }
            let has_any_batch = || (0..self.lane_count()).any(|lane| self.lanes.has_batch(lane));
            match wait {
                Wait::ForEver => wait_for_any(&[self], TICK, || self.lanes.has_batch(lane)),
                Wait::Patiently { from, has_windows } if self.lane_count() == 1 && !self.has_spun.get() => {
                    let absence = absence.get_or_insert_with(|| Absence::since(start.max(from)));
                    let verdict = absence.judge(self.pid(), has_windows, &self.record);
                    if verdict != Verdict::Computes {
                        self.has_spun.set(verdict == Verdict::Waits);
                        return Ok(false);
                    }
                    wait_for_any(&[self], TICK, has_any_batch);
                }
                _ if start.elapsed() >= MOMENT || has_any_batch() => return Ok(self.lanes.has_batch(lane)),
                _ => wait_for_any(&[self], MOMENT, has_any_batch),
            }
        }
    }

    fn take_batch(&self, lane: usize) -> Result<Vec<u8>, Disconnected> {
        let mut batch = Vec::new();
        while self.lanes.take_piece(lane, &mut batch) {
            self.lanes.release(lane);
            self.wait_for_batch(lane, Wait::ForEver)?;
        }
        self.reason_to_stop().map_or(Ok(batch), |reason| Err(Disconnected::Stopped(reason)))
    }

    /// Leaves the last piece of `reply` in the lane, for the rank to read when it is released.
    fn put_reply(&self, lane: usize, reply: &[u8]) -> Result<(), Disconnected> {
        for (index, piece) in reply.chunks(Lanes::room(lane)).enumerate() {
            if index > 0 {
                self.lanes.release(lane);
                self.wait_for_batch(lane, Wait::ForEver)?;
                self.take_batch(lane)?;
            }
            self.lanes.put(lane, piece);
        }
        Ok(())
    }

    /// After a wait, in which its socket has become readable or not.
    fn catch_up(&self, has_rung: bool, has_timed_out: bool) {
        if has_rung && !matches!((&self.bell).read(&mut [0; 64]), Ok(1..)) {
            self.pause.set(Some(FIRST_PAUSE));
        } else {
            self.pause.set(self.pause.get().map(|pause| TICK.min(2 * pause)));
        }
        if (has_timed_out || self.pause.get().is_some())
            && let Ok(Some(status)) = self.child.borrow_mut().try_wait()
        {
            self.status.set(Some(status));
            self.memory.pid.set(None);
        }
    }

    /// So that its output and its record do not depend on how far it happened to be when the run stopped.
    fn run_to_next_call(&self) {
        self.launch.hurry(self);
        let has_arrived = || self.lanes.is_simulators_turn(0);
        while !has_arrived() && !self.is_over() && Instant::now() < self.launch.last_call() {
            wait_for_any(&[self], TICK, has_arrived);
        }
    }
}

/// Sleeps until one of `children` hands over a batch, writes or ends, unless `has_news` already. Relays their output.
pub(crate) fn wait_for_any(children: &[&Child], longest: Duration, has_news: impl Fn() -> bool) {
    children.iter().for_each(|child| child.lanes.want_bell(true));
    if !has_news() {
        let pipes = Vec::from_iter(children.iter().map(|child| child.output.pipes()));
        let listening = children.iter().filter(|child| child.pause.get().is_none());
        let mut polled =
            Vec::from_iter(listening.map(|child| PollFd::new(child.bell.as_fd(), PollFlags::POLLIN)));
        let bells = polled.len();
        polled.extend(pipes.iter().flat_map(|pipes| pipes.iter()).map(output::Pipe::to_poll));
        let longest = children.iter().filter_map(|child| child.pause.get()).fold(longest, Duration::min);
        let has_timed_out = ppoll(&mut polled, Some(longest.into()), None) == Ok(0);
        let is_ready = Vec::from_iter(polled.into_iter().map(|polled| polled.any() == Some(true)));
        drop(pipes);
        let (mut rung, mut written) = is_ready.split_at(bells);
        for child in children {
            let has_rung = child.pause.get().is_none() && rung.split_off_first() == Some(&true);
            let own_pipes = written.split_off(..child.output.pipes().len());
            if own_pipes.is_some_and(|ready| ready.contains(&true)) {
                child.output.relay();
            }
            child.catch_up(has_rung, has_timed_out);
        }
    }
    children.iter().for_each(|child| child.lanes.want_bell(false));
}

impl Link for Child {
    fn receive(&self, lane: usize, wait: Wait) -> Result<Received, Disconnected> {
        if lane == 0 {
            self.launch.hurry(self);
        }
        let has_batch = self.wait_for_batch(lane, wait);
        self.output.relay();
        let is_absent = matches!((&has_batch, wait), (Ok(false), Wait::Patiently { .. }));
        if lane == 0 && (is_absent || !matches!(has_batch, Ok(false))) {
            self.launch.take_core(self);
        }
        if is_absent {
            self.launch.has_strays.set(true);
            self.launch.fill_cores(0);
        }
        match has_batch {
            Ok(true) => self.take_batch(lane).map(Received::Batch),
            Ok(false) | Err(Disconnected::Exited(_)) if lane == 0 && self.lanes.has_queued() => {
                Ok(Received::Queued(self.lanes.take_queued()))
            }
            other => other.map(|_| Received::Nothing),
        }
    }

    fn send(&self, lane: usize, writes: &[u8], reply: Reply, words: &[i64], payload: &[&[u8]]) {
        let mut outbox = self.launch.outbox.borrow_mut();
        if outbox.is_empty() && lane == 0 {
            self.has_writes.set(!writes.is_empty());
        }
        if !writes.is_empty() {
            outbox.extend_from_slice(bytemuck::bytes_of(&Reply::Write.head(&[], writes.len())));
            outbox.extend_from_slice(writes);
        }
        let head = reply.head(words, payload.iter().map(|part| part.len()).sum());
        outbox.extend_from_slice(bytemuck::bytes_of(&head));
        payload.iter().for_each(|part| outbox.extend_from_slice(part));
        // It goes with the answer that follows, so that the process wakes once.
        if matches!(reply, Reply::HandleError) {
            return;
        }
        if self.lanes.is_held(lane) && self.put_reply(lane, &outbox).is_ok() {
            match (lane, reply) {
                (0, Reply::Answer) => self.launch.admit(self),
                (0, _) => self.launch.give_core(self),
                _ => self.lanes.release(lane),
            }
        }
        outbox.clear();
        outbox.shrink_to(KEPT_OUTBOX_BYTES);
    }

    fn accept(&self, hello: &Hello) -> io::Result<()> {
        let name = self.launch.program.name();
        let earlier = self.memory.pid.replace((hello.pid > 0).then(|| Pid::from_raw(hello.pid)));
        let cause = if earlier.is_some() {
            format!("`{name}` starts more than one MPI program in a rank")
        } else if hello.record_error != 0 {
            format!(
                "cannot write {}: {}",
                self.record.display(),
                io::Error::from_raw_os_error(hello.record_error)
            )
        } else if let Err(error) = self.memory.connect(hello.attribute_room) {
            format!("cannot reach the memory of `{name}` by process_vm_readv or through /proc: {error}")
        } else {
            return Ok(());
        };
        Err(io::Error::other(cause))
    }

    fn reason_to_stop(&self) -> Option<String> {
        let Launch { program, deadline, .. } = &*self.launch;
        if program.interrupt.load(Ordering::Relaxed) {
            return Some("the run was interrupted".to_owned());
        }
        let seconds = program.timeout?.as_secs_f64();
        (Instant::now() > (*deadline)?).then(|| format!("the run timed out after {seconds} seconds"))
    }

    fn cpu_time(&self) -> Option<Duration> {
        ClockId::pid_cpu_clock_id(self.memory.pid.get()?).and_then(ClockId::now).ok().map(Duration::from)
    }

    fn working_folder(&self) -> io::Result<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.memory.pid.get().ok_or(ErrorKind::NotFound)?))
    }

    fn child(&self) -> Option<&Child> {
        Some(self)
    }

    fn stop(&self) {
        if self.core.get() != Core::Unneeded && !self.is_over() {
            self.run_to_next_call();
        }
        self.launch.take_core(self);
        let waiting = (0..self.lane_count()).find(|&lane| self.lanes.is_simulators_turn(lane));
        if let Some(lane) = waiting {
            self.lanes.stop(lane);
            let start = Instant::now();
            while self.status.get().is_none() && start.elapsed() < GRACE {
                wait_for_any(&[self], TICK, || false);
            }
        }
        if self.status.get().is_none() {
            let _ = self.memory.pid.take().map(|pid| kill(pid, Signal::SIGKILL));
            let mut child = self.child.borrow_mut();
            let _ = child.kill();
            self.status.set(Some(child.wait().unwrap_or_default()));
        }
        self.output.relay();
    }
}

impl AddressSpace for Child {
    fn gather(&self, runs: &[(u64, usize)], bytes: &mut [u8]) -> Result<(), u64> {
        self.wait_for_writes();
        self.memory.gather(runs, bytes)
    }

    fn scatter(&self, bytes: &[u8], runs: &[(u64, usize)]) -> Result<(), u64> {
        self.wait_for_writes();
        self.lanes.count_write(|| self.memory.scatter(bytes, runs, self.launch.is_still()))
    }
}

/// Also after a panic.
impl Drop for Child {
    fn drop(&mut self) {
        self.stop();
    }
}

fn command(launched: &Program, index: u32, record: &Path) -> io::Result<Command> {
    let mut command = launched.part_of(index).1.command(&launched.toolchain)?;
    command.env_remove(smpi_probe::FOLDER_VARIABLE);
    command.envs(launched.ignores_misuse.then_some((smpi_probe::NO_MISUSE_VARIABLE, "1")));
    command.env("SMPI_RECORD", record).env("SMPI_PARENT", process::id().to_string());
    if index > 0 {
        command.stdin(Stdio::null());
    }
    Ok(command)
}
