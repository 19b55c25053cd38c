//! A rank that is a child process: its start, its socket and its end.

mod affinity;
mod memory;

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;
use smpi_core::front_end::AddressSpace;

use self::affinity::Affinity;
use self::memory::RemoteMemory;
use crate::Program;
use crate::link::{Disconnected, Link};
use crate::toolchain::{PRELOADED, STUBS};
use crate::wire::{Hello, Reply};

/// How often a wait for a rank looks at the clock, and at whether the rank is still there.
const TICK: Duration = Duration::from_millis(50);
/// How long a rank that is waiting for an answer gets to flush its output, when the run is stopped.
const GRACE: Duration = Duration::from_millis(500);

/// What the children of one run share.
pub(crate) struct Launch {
    program: Program,
    deadline: Option<Instant>,
    pub(crate) affinity: Affinity,
}

pub(crate) struct Child {
    launch: Rc<Launch>,
    record: PathBuf,
    memory: RemoteMemory,
    child: RefCell<process::Child>,
    socket: RefCell<BufReader<UnixStream>>,
    is_waiting: Cell<bool>,
    /// The thread that waits, if it will undo a change of its CPUs.
    caller: Cell<Option<Pid>>,
}

impl Launch {
    pub(crate) fn new(program: &Program) -> Rc<Launch> {
        Rc::new(Launch {
            program: program.clone(),
            deadline: program.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            affinity: Affinity::of_this_thread(),
        })
    }
}

impl Child {
    pub(crate) fn start(launch: &Rc<Launch>, index: u32, record: PathBuf) -> io::Result<Child> {
        // A pair has no name, so nobody else can connect to it.
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TICK))?;
        fcntl(&theirs, FcntlArg::F_SETFD(FdFlag::empty()))?;
        launch.affinity.release();
        let child = command(&launch.program, index, &record)?
            .env("SMPI_CHANNEL", theirs.as_raw_fd().to_string())
            .spawn();
        let cannot = |error: io::Error| {
            let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
            let hint =
                if is_denied { "; build a source file first, with `smpi cc` or `smpi c++`" } else { "" };
            io::Error::other(format!("cannot run `{}`: {error}{hint}", launch.program.name_on(index)))
        };
        Ok(Child {
            child: RefCell::new(child.map_err(cannot)?),
            launch: Rc::clone(launch),
            record,
            memory: RemoteMemory::default(),
            socket: RefCell::new(BufReader::new(socket)),
            is_waiting: Cell::new(false),
            caller: Cell::new(None),
        })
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
            if let Some(reason) = self.reason_to_stop() {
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
        self.socket.borrow_mut().fill_buf().is_ok_and(|unread| !unread.is_empty())
    }
}

impl Link for Child {
    fn receive(&self) -> Result<Vec<u8>, Disconnected> {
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
        self.launch.affinity.follow(cpu as usize);
        self.caller
            .set(Some(Pid::from_raw(thread as i32)).filter(|thread| Some(*thread) == self.memory.pid.get()));
        self.is_waiting.set(true);
        self.reason_to_stop().map_or(Ok(batch), |reason| Err(Disconnected::Stopped(reason)))
    }

    fn send(&self, writes: &[u8], reply: Reply, words: &[i64], payload: &[&[u8]]) {
        if let Some(caller) = self.caller.take() {
            self.launch.affinity.bring(caller);
        }
        let writes_head = Reply::Write.head(&[], writes.len());
        let head = reply.head(words, payload.iter().map(|part| part.len()).sum());
        // In one piece, so that the process wakes once.
        let start = [bytemuck::bytes_of(&writes_head), writes, bytemuck::bytes_of(&head)].concat();
        let mut socket = self.socket.borrow_mut();
        let _ = [&*start].iter().chain(payload).try_for_each(|part| socket.get_mut().write_all(part));
        self.is_waiting.set(false);
    }

    fn accept(&self, hello: &Hello) -> io::Result<()> {
        let name = self.launch.program.name();
        let earlier = self.memory.pid.replace((hello.pid > 0).then(|| Pid::from_raw(hello.pid)));
        let cause = if earlier.is_some() {
            format!("`{name}` starts more than one MPI program in a rank")
        } else if hello.is_open_mpi {
            format!("`{name}` is linked to Open MPI; build it with `smpi cc`, or check it with `smpi watch`")
        } else if hello.record_error != 0 {
            format!(
                "cannot write {}: {}",
                self.record.display(),
                io::Error::from_raw_os_error(hello.record_error)
            )
        } else if let Err(error) = self.memory.probe(hello.attribute_room) {
            format!(
                "cannot read the memory of `{name}` ({error}); the system must allow process_vm_readv on a child"
            )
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

    fn stop(&self) {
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
}

impl AddressSpace for Child {
    fn gather(&self, runs: &[(u64, usize)], bytes: &mut [u8]) -> Result<(), u64> {
        self.memory.gather(runs, bytes)
    }

    fn scatter(&self, bytes: &[u8], runs: &[(u64, usize)]) -> Result<(), u64> {
        self.memory.scatter(bytes, runs)
    }
}

/// Also after a panic.
impl Drop for Child {
    fn drop(&mut self) {
        self.stop();
    }
}

fn command(launched: &Program, index: u32, record: &Path) -> io::Result<Command> {
    let (program, arguments) =
        launched.part_of(index).1.split_first().ok_or(io::Error::other("no program is named"))?;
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
        // Our library stands in for MPICH's, whatever the program's run path says, and the probe in front of it.
        (
            "LD_PRELOAD".into(),
            smpi_probe::preload(format!("{}:{PRELOADED}:{STUBS}", smpi_probe::LIBRARY_NAME).into()),
        ),
        in_front("LD_LIBRARY_PATH", launched.toolchain.prefix().join("lib").into()),
        in_front("ASAN_OPTIONS", "verify_asan_link_order=0".into()),
    ]);
    command.env_remove(smpi_probe::FOLDER_VARIABLE);
    command.env("SMPI_RECORD", record).env("SMPI_PARENT", process::id().to_string());
    if index > 0 {
        command.stdin(Stdio::null());
    }
    if launched.diverts_output {
        command.stdout(io::stderr());
    }
    Ok(command)
}
