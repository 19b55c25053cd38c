//! Standard input, read once and given to each run.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

const CHUNK_BYTES: usize = 64 << 10;
const TICK: Duration = Duration::from_millis(10);

/// It reads no further than a run's pipe takes, since the input may never end.
#[derive(Default)]
pub(super) struct Input(Arc<Mutex<SoFar>>);

#[derive(Default)]
struct SoFar {
    bytes: Vec<u8>,
    has_ended: bool,
}

impl Input {
    /// A pipe with all of the input, which is fed until the second value is dropped.
    pub(super) fn for_one_run(&self) -> io::Result<(Stdio, Sender<()>)> {
        let (reader, mut writer) = io::pipe()?;
        let (so_far, (running, is_running)) = (Arc::clone(&self.0), mpsc::channel());
        let next = move |position| so_far.lock().ok()?.after(position);
        thread::Builder::new().spawn(move || {
            let mut position = 0;
            while let Some(chunk) = next(position) {
                position += chunk.len();
                let is_over =
                    chunk.is_empty() && is_running.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout);
                if is_over || writer.write_all(&chunk).is_err() {
                    return;
                }
            }
        })?;
        Ok((reader.into(), running))
    }
}

impl SoFar {
    /// What has come after `position`, without waiting for it. `None` at the end.
    fn after(&mut self, position: usize) -> Option<Vec<u8>> {
        let input = io::stdin();
        let is_ready =
            || poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1);
        if position == self.bytes.len() && !self.has_ended && is_ready() {
            let mut chunk = vec![0; CHUNK_BYTES];
            // Past the standard library's buffer, which `poll` cannot see.
            let read = input.as_fd().try_clone_to_owned().and_then(|it| File::from(it).read(&mut chunk));
            let count = read.unwrap_or(0);
            self.bytes.extend(&chunk[..count]);
            self.has_ended = count == 0;
        }
        let rest = &self.bytes[position..];
        (!rest.is_empty() || !self.has_ended).then(|| rest[..rest.len().min(CHUNK_BYTES)].to_vec())
    }
}
