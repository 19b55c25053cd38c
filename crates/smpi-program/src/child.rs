//! A rank's process: its start, its socket and its end, and what the simulator keeps for it.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rustix::io::{FdFlags, fcntl_setfd};
use smpi_core::front_end::{FrontEnd, place_of};
use smpi_core::{Buf, Failure, Rank};

use crate::Job;
use crate::calls::State;
use crate::handles::Handles;
use crate::memory::Memory;
use crate::toolchain::PRELOADED;
use crate::wire::Reply;

/// How often a wait for a rank looks at the clock, and at whether the rank is still there.
const TICK: Duration = Duration::from_millis(50);
/// How long a rank that is waiting for an answer gets to flush its output, when the run is stopped.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Process {
    pub(crate) job: Rc<Job>,
    pub(crate) index: u32,
    pub(crate) memory: Rc<Memory>,
    /// Address zero of its memory.
    pub(crate) origin: Buf,
    pub(crate) handles: RefCell<Handles>,
    pub(crate) state: RefCell<State>,
    pub(crate) stage: Cell<Stage>,
    /// The name and stack of its latest call.
    pub(crate) latest: Cell<(&'static str, u32)>,
    child: RefCell<Child>,
    socket: RefCell<BufReader<UnixStream>>,
    is_waiting: Cell<bool>,
    /// The thread that waits, if it will undo a change of its CPUs.
    caller: Cell<Option<Pid>>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Stage {
    Started,
    Connected,
    Initialized,
    Finalized,
}

/// Why a process has nothing more to say.
pub(crate) enum Disconnected {
    Exited(ExitStatus),
    /// With the reason.
    Stopped(String),
}

impl Process {
    pub(crate) fn start(job: &Rc<Job>, rank: &Rank) -> io::Result<Rc<Process>> {
        let index = rank.index() as u32;
        // A pair has no name, so nobody else can connect to it.
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TICK))?;
        fcntl_setfd(&theirs, FdFlags::empty())?;
        job.affinity.release();
        let child = command(job, index)?.env("SMPI_CHANNEL", theirs.as_raw_fd().to_string()).spawn();
        let cannot = |error: io::Error| {
            let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
            let hint =
                if is_denied { "; build a source file first, with `smpi cc` or `smpi c++`" } else { "" };
            io::Error::other(format!("cannot run `{}`: {error}{hint}", job.program.name()))
        };
        let memory = Rc::<Memory>::default();
        Ok(Rc::new(Process {
            child: RefCell::new(child.map_err(cannot)?),
            job: Rc::clone(job),
            index,
            origin: FrontEnd(rank).map(Rc::clone(&memory) as _),
            memory,
            handles: RefCell::default(),
            state: RefCell::default(),
            stage: Cell::new(Stage::Started),
            latest: Cell::new(("", 0)),
            socket: RefCell::new(BufReader::new(socket)),
            is_waiting: Cell::new(false),
            caller: Cell::new(None),
        }))
    }

    pub(crate) fn record_path(&self) -> PathBuf {
        record_path(&self.job, self.index)
    }

    /// Lets the process run until it has a batch to send.
    pub(crate) fn receive(&self) -> Result<Vec<u8>, Disconnected> {
        if let socket = self.socket.borrow()
            && socket.buffer().is_empty()
        {
            // A wait in `read` would also be woken when the process reads, only to sleep again.
            let _ = poll(
                &mut [PollFd::new(socket.get_ref().as_fd(), PollFlags::POLLIN)],
                TICK.as_millis() as u16,
            );
        }
        let mut head = [0u32; 4];
        self.fill(bytemuck::bytes_of_mut(&mut head))?;
        let [length, cpu, thread, _] = head;
        let mut batch = vec![0; length as usize];
        self.fill(&mut batch)?;
        self.job.affinity.follow(cpu as usize);
        self.caller
            .set(Some(Pid::from_raw(thread as i32)).filter(|thread| Some(*thread) == self.memory.pid.get()));
        self.is_waiting.set(true);
        self.job.reason_to_stop().map_or(Ok(batch), |reason| Err(Disconnected::Stopped(reason)))
    }

    /// A process that has died is noticed by the next `receive`.
    pub(crate) fn send(&self, reply: Reply, words: &[i64], payload: &[&[u8]]) {
        if let Some(caller) = self.caller.take() {
            self.job.affinity.bring(caller);
        }
        let writes = &mut self.memory.deferred.borrow_mut().writes;
        let writes_head = Reply::Write.head(&[], writes.len());
        let head = reply.head(words, payload.iter().map(|part| part.len()).sum());
        // In one piece, so that the process wakes once.
        let start = [bytemuck::bytes_of(&writes_head), writes, bytemuck::bytes_of(&head)].concat();
        writes.clear();
        let mut socket = self.socket.borrow_mut();
        let _ = [&*start].iter().chain(payload).try_for_each(|part| socket.get_mut().write_all(part));
        self.is_waiting.set(false);
    }

    /// Notes that the rank has failed at `stack`, unless another has before it.
    pub(crate) fn fail(&self, stack: u32, message: impl Into<String>) {
        let mut failure = self.job.failure.borrow_mut();
        failure.get_or_insert_with(|| Failure::new(self.index, place_of(self.index, stack), message));
    }

    /// Ends the process, if it has not ended.
    pub(crate) fn stop(&self) {
        let mut child = self.child.borrow_mut();
        let _ = self.socket.borrow().get_ref().shutdown(Shutdown::Both);
        let start = Instant::now();
        while matches!(child.try_wait(), Ok(None)) {
            if !self.is_waiting.get() || start.elapsed() > GRACE {
                // Under a wrapper script, the rank is not the child.
                let _ = self.memory.pid.get().map(|pid| kill(pid, Signal::SIGKILL));
                let _ = (child.kill(), child.wait());
                break;
            }
            thread::sleep(Duration::from_micros(100));
        }
        self.memory.pid.set(None);
    }

    fn fill(&self, mut buffer: &mut [u8]) -> Result<(), Disconnected> {
        let mut pause = Duration::from_micros(20);
        while !buffer.is_empty() {
            match self.socket.borrow_mut().read(buffer) {
                Ok(count @ 1..) => {
                    buffer = &mut buffer[count..];
                    continue;
                }
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                // The socket closes just before the process can be waited for.
                _ => thread::sleep(pause),
            }
            pause = TICK.min(pause * 2);
            if let Some(reason) = self.job.reason_to_stop() {
                return Err(Disconnected::Stopped(reason));
            }
            if let Ok(Some(status)) = self.child.borrow_mut().try_wait()
                && !self.has_unread()
            {
                self.memory.pid.set(None);
                return Err(Disconnected::Exited(status));
            }
        }
        Ok(())
    }

    fn has_unread(&self) -> bool {
        rustix::io::ioctl_fionread(self.socket.borrow().get_ref()).is_ok_and(|bytes| bytes > 0)
    }
}

/// Also after a panic.
impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn record_path(job: &Job, index: u32) -> PathBuf {
    job.folder.path().join(index.to_string())
}

fn command(job: &Job, index: u32) -> io::Result<Command> {
    let (program, arguments) =
        job.program.command.split_first().ok_or(io::Error::other("no program is named"))?;
    // As under mpiexec, a bare name may be a file in the current folder.
    let beside = PathBuf::from(".").join(program);
    let mut command = Command::new(if beside.is_file() && which::which(program).is_err() {
        beside.as_os_str()
    } else {
        program
    });
    let in_front = |name: &str, first: OsString| {
        let rest = env::var_os(name).filter(|rest| !rest.is_empty());
        (
            name.to_owned(),
            rest.into_iter().fold(first, |first, rest| OsString::from_iter([first, ":".into(), rest])),
        )
    };
    command.args(arguments).envs([
        // The library stands in for MPICH's, whatever the program's run path says.
        in_front("LD_PRELOAD", PRELOADED.into()),
        in_front("LD_LIBRARY_PATH", job.program.toolchain.prefix().join("lib").into()),
        in_front("ASAN_OPTIONS", "verify_asan_link_order=0".into()),
    ]);
    command.env("SMPI_RECORD", record_path(job, index)).env("SMPI_PARENT", std::process::id().to_string());
    if index > 0 {
        command.stdin(Stdio::null());
    }
    if job.program.is_quiet {
        command.stdout(Stdio::null());
    } else if job.program.diverts_output {
        command.stdout(io::stderr());
    }
    Ok(command)
}
