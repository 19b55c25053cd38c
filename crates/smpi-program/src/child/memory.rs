//! Reads and writes a process's memory from outside, where a wild pointer is only an error.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::unix::fs::MetadataExt;

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, pread, process_vm_readv, process_vm_writev, pwrite};
use nix::unistd::Pid;

/// The most runs that the kernel takes at once.
const MOST_RUNS: usize = 1024;
/// The kernel takes as long over each run as over this many bytes.
const COST_OF_A_RUN: u64 = 512;
const FEWEST_FOR_A_SPAN: usize = 16;
const LONGEST_SPAN: u64 = 256 << 20;

#[derive(Default)]
pub(super) struct RemoteMemory {
    /// None before the process has announced itself, and after it has ended.
    pub(super) pid: Cell<Option<Pid>>,
    /// Its memory as a file, where a container forbids the calls that move many runs at once.
    file: OnceCell<File>,
}

impl RemoteMemory {
    /// Finds a way in, by reading at an address that is known to be good.
    pub(super) fn connect(&self, address: u64) -> io::Result<()> {
        let pid = self.pid.get().ok_or(Errno::ESRCH)?;
        let remote = [RemoteIoVec { base: address as usize, len: 1 }];
        if process_vm_readv(pid, &mut [IoSliceMut::new(&mut [0])], &remote).is_err() {
            let file = File::options().read(true).write(true).open(format!("/proc/{pid}/mem"))?;
            self.file.get_or_init(|| file);
        }
        Ok(())
    }

    pub(super) fn gather(&self, runs: &[(u64, usize)], bytes: &mut [u8]) -> Result<(), u64> {
        if let Some((start, span)) = self.read_span(runs) {
            let mut rest = &mut *bytes;
            for &(address, length) in runs {
                let part = rest.split_off_mut(..length).ok_or(address)?;
                part.copy_from_slice(&span[(address - start) as usize..][..length]);
            }
            return Ok(());
        }
        self.move_runs(runs, |pid, done, remote| match self.file.get() {
            Some(file) => pread(file, &mut bytes[done..][..remote[0].len], remote[0].base as i64),
            None => process_vm_readv(pid, &mut [IoSliceMut::new(&mut bytes[done..])], remote),
        })
    }

    /// `is_still` if no rank is running.
    pub(super) fn scatter(&self, bytes: &[u8], runs: &[(u64, usize)], is_still: bool) -> Result<(), u64> {
        // The holes are written back too, which would undo what a thread or a rank has put there meanwhile.
        if is_still
            && let Some((start, mut span)) = self.read_span(runs)
            && self.has_one_thread()
        {
            let mut rest = bytes;
            for &(address, length) in runs {
                let part = rest.split_off(..length).ok_or(address)?;
                span[(address - start) as usize..][..length].copy_from_slice(part);
            }
            if self.write_runs(&span, &[(start, span.len())]).is_ok() {
                return Ok(());
            }
        }
        self.write_runs(bytes, runs)
    }

    /// Where many runs that lie close together start, and all their bytes and holes, if those can be read.
    fn read_span(&self, runs: &[(u64, usize)]) -> Option<(u64, Vec<u8>)> {
        let start = runs.iter().map(|run| run.0).min().filter(|_| runs.len() >= FEWEST_FOR_A_SPAN)?;
        let end = runs.iter().map(|run| run.0.saturating_add(run.1 as u64)).max()?;
        let is_close = end - start <= LONGEST_SPAN.min(runs.len() as u64 * COST_OF_A_RUN);
        let mut span = is_close.then(|| vec![0; (end - start) as usize])?;
        self.gather(&[(start, span.len())], &mut span).ok().map(|()| (start, span))
    }

    fn write_runs(&self, bytes: &[u8], runs: &[(u64, usize)]) -> Result<(), u64> {
        self.move_runs(runs, |pid, done, remote| match self.file.get() {
            Some(file) => pwrite(file, &bytes[done..][..remote[0].len], remote[0].base as i64),
            None => process_vm_writev(pid, &[IoSlice::new(&bytes[done..])], remote),
        })
    }

    pub(super) fn has_one_thread(&self) -> bool {
        let tasks = self.pid.get().and_then(|pid| std::fs::metadata(format!("/proc/{pid}/task")).ok());
        // A folder has two links, and one for each folder in it.
        tasks.is_some_and(|tasks| tasks.nlink() == 3)
    }

    /// Calls `transfer` with a range of the local bytes and their runs, until all have moved.
    fn move_runs(
        &self,
        runs: &[(u64, usize)],
        mut transfer: impl FnMut(Pid, usize, &[RemoteIoVec]) -> nix::Result<usize>,
    ) -> Result<(), u64> {
        // A receive that was never completed may still be matched.
        let Some(pid) = self.pid.get() else { return Ok(()) };
        let mut remote: Vec<_> =
            runs.iter().map(|&(base, len)| RemoteIoVec { base: base as usize, len }).collect();
        let (mut left, mut done) = (&mut remote[..], 0);
        loop {
            let empty = left.iter().take_while(|run| run.len == 0).count();
            left = &mut left[empty..];
            let Some(&RemoteIoVec { base, .. }) = left.first() else { return Ok(()) };
            let mut moved = match transfer(pid, done, &left[..left.len().min(MOST_RUNS)]) {
                Ok(moved @ 1..) => moved,
                // Its death is reported when it is next to run.
                Ok(0) | Err(Errno::ESRCH) => return Ok(()),
                _ => return Err(base as u64),
            };
            done += moved;
            for run in left.iter_mut().take(MOST_RUNS) {
                let part = run.len.min(moved);
                (run.base, run.len, moved) = (run.base.wrapping_add(part), run.len - part, moved - part);
            }
        }
    }
}
