//! Reads and writes a rank's memory from outside, where a wild pointer is only an error.

use std::cell::{Cell, RefCell};
use std::io::{IoSlice, IoSliceMut};
use std::os::unix::fs::MetadataExt;

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;
use smpi_core::front_end::AddressSpace;

use crate::deferred::Deferred;
use crate::wire;

/// The most runs that the kernel takes at once.
const MOST_RUNS: usize = 1024;
/// The kernel takes as long over each run as over this many bytes.
const COST_OF_A_RUN: u64 = 512;
const FEWEST_FOR_A_SPAN: usize = 16;
const LONGEST_SPAN: u64 = 256 << 20;

#[derive(Default)]
pub(crate) struct Memory {
    /// None before the process has announced itself, and after it has ended.
    pub(crate) pid: Cell<Option<Pid>>,
    /// Memory as it was at the call that is being carried out. If that was queued, the rank has run on since.
    attachments: RefCell<Vec<u8>>,
    pub(crate) deferred: RefCell<Deferred>,
}

impl Memory {
    pub(crate) fn attach(&self, attachments: &[u8]) {
        attachments.clone_into(&mut self.attachments.borrow_mut());
    }

    /// Tries to read at an address that is known to be good.
    pub(crate) fn probe(&self, address: u64) -> Result<(), Errno> {
        let remote = [RemoteIoVec { base: address as usize, len: 1 }];
        process_vm_readv(self.pid.get().ok_or(Errno::ESRCH)?, &mut [IoSliceMut::new(&mut [0])], &remote)
            .map(drop)
    }

    /// What has been attached from `address` on.
    pub(crate) fn with_attached<T>(&self, address: u64, read: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let attachments = self.attachments.borrow();
        let from_address = wire::attachments(&attachments).filter(|&(start, _)| start == address);
        read(from_address.map(|(_, bytes)| bytes).max_by_key(|bytes| bytes.len())?)
    }

    /// Where many runs that lie close together start, and all their bytes and holes, if those can be read.
    fn read_span(&self, runs: &[(u64, usize)]) -> Option<(u64, Vec<u8>)> {
        let start = runs.iter().map(|run| run.0).min().filter(|_| runs.len() >= FEWEST_FOR_A_SPAN)?;
        let end = runs.iter().map(|run| run.0.saturating_add(run.1 as u64)).max()?;
        let is_close = end - start <= LONGEST_SPAN.min(runs.len() as u64 * COST_OF_A_RUN);
        let mut span = is_close.then(|| vec![0; (end - start) as usize])?;
        self.gather(&[(start, span.len())], &mut span).ok().map(|()| (start, span))
    }

    /// Makes the deferred writes, which a direct read or write must come after.
    fn catch_up(&self) -> Result<(), u64> {
        if self.deferred.borrow().writes.is_empty() {
            return Ok(());
        }
        let writes = std::mem::take(&mut self.deferred.borrow_mut().writes);
        let runs = Vec::from_iter(wire::attachments(&writes).map(|(address, bytes)| (address, bytes.len())));
        self.write_runs(&Vec::from_iter(wire::attachments(&writes).map(|(_, bytes)| bytes)).concat(), &runs)
    }

    fn write_directly(&self, bytes: &[u8], runs: &[(u64, usize)]) -> Result<(), u64> {
        // The holes are written back too, which would undo what another thread has put there meanwhile.
        if let Some((start, mut span)) = self.read_span(runs).filter(|_| self.has_one_thread()) {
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

    fn write_runs(&self, bytes: &[u8], runs: &[(u64, usize)]) -> Result<(), u64> {
        self.move_runs(runs, |pid, done, remote| {
            process_vm_writev(pid, &[IoSlice::new(&bytes[done..])], remote)
        })
    }

    fn has_one_thread(&self) -> bool {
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
                Err(Errno::ESRCH) => return Ok(()),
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

impl AddressSpace for Memory {
    fn gather(&self, runs: &[(u64, usize)], bytes: &mut [u8]) -> Result<(), u64> {
        if let &[(address, length)] = runs
            && self
                .with_attached(address, |attached| attached.get(..length).map(|it| bytes.copy_from_slice(it)))
                .is_some()
        {
            return Ok(());
        }
        self.catch_up()?;
        if let Some((start, span)) = self.read_span(runs) {
            let mut rest = &mut *bytes;
            for &(address, length) in runs {
                let part = rest.split_off_mut(..length).ok_or(address)?;
                part.copy_from_slice(&span[(address - start) as usize..][..length]);
            }
            return Ok(());
        }
        self.move_runs(runs, |pid, done, remote| {
            process_vm_readv(pid, &mut [IoSliceMut::new(&mut bytes[done..])], remote)
        })
    }

    fn scatter(&self, bytes: &[u8], runs: &[(u64, usize)]) -> Result<(), u64> {
        if !self.deferred.borrow_mut().take(bytes, runs) {
            self.catch_up()?;
            self.write_directly(bytes, runs)?;
            self.deferred.borrow_mut().learn(bytes, runs);
        }
        Ok(())
    }
}
