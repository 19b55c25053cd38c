//! A rank's output waits in pipes until the simulator comes to that rank, which puts it in simulated order.

use std::cell::{Ref, RefCell};
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::process::Command;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::fstat;

use crate::Program;

const CHUNK_BYTES: usize = 64 << 10;
/// As much as a pipe can be made to hold. More can only come from a process that never stops writing.
const MOST_CHUNKS: usize = 16;

#[derive(Default)]
pub(super) struct Output(RefCell<Vec<Pipe>>);

pub(super) struct Pipe {
    reader: PipeReader,
    sink: Sink,
}

#[derive(Clone, Copy)]
enum Sink {
    Output,
    Error,
}

impl Output {
    /// Gives `command` its standard output and error.
    pub(super) fn of(command: &mut Command, program: &Program) -> io::Result<Output> {
        let mut pipes = Vec::new();
        let mut pipe_to = |sink| {
            io::pipe().map(|(reader, writer)| {
                pipes.push(Pipe { reader, sink });
                writer
            })
        };
        let error = pipe_to(Sink::Error)?;
        if program.diverts_output || is_one_file() {
            // One pipe keeps the order between the two.
            command.stdout(error.try_clone()?);
        } else {
            command.stdout(pipe_to(Sink::Output)?);
        }
        command.stderr(error);
        Ok(Output(RefCell::new(pipes)))
    }

    pub(super) fn pipes(&self) -> Ref<'_, [Pipe]> {
        Ref::map(self.0.borrow(), Vec::as_slice)
    }

    /// Passes on all that the rank has written so far.
    pub(super) fn relay(&self) {
        for _ in 0..MOST_CHUNKS {
            let mut is_ready = self.readiness().into_iter();
            let mut has_more = false;
            // A pipe whose sink has failed is closed, so that the rank finds out as it would by itself.
            self.0.borrow_mut().retain_mut(|pipe| {
                is_ready.next() != Some(true)
                    || pipe.relay_chunk().inspect(|&bytes| has_more |= bytes == CHUNK_BYTES).is_some()
            });
            if !has_more {
                return;
            }
        }
    }

    fn readiness(&self) -> [bool; 2] {
        let pipes = self.pipes();
        let (Some(first), Some(last)) = (pipes.first(), pipes.last()) else { return [false; 2] };
        let mut both = [first.to_poll(), last.to_poll()];
        while poll(&mut both[..pipes.len()], PollTimeout::ZERO) == Err(nix::Error::EINTR) {}
        both.map(|polled| polled.any() == Some(true))
    }
}

impl Pipe {
    pub(super) fn to_poll(&self) -> PollFd<'_> {
        PollFd::new(self.reader.as_fd(), PollFlags::POLLIN)
    }

    /// `None` at the end of the pipe, or if its sink takes no more.
    #[inline(never)]
    fn relay_chunk(&mut self) -> Option<usize> {
        let mut chunk = [0; CHUNK_BYTES];
        let bytes = self.reader.read(&mut chunk).ok().filter(|&bytes| bytes > 0)?;
        let sink: &mut dyn Write = match self.sink {
            Sink::Output => &mut io::stdout(),
            Sink::Error => &mut io::stderr(),
        };
        sink.write_all(&chunk[..bytes]).and_then(|()| sink.flush()).ok().map(|()| bytes)
    }
}

/// Whether this process's standard output and error go to the same place.
fn is_one_file() -> bool {
    let [output, error] = [fstat(io::stdout()), fstat(io::stderr())];
    output.is_ok_and(|a| error.is_ok_and(|b| (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino)))
}
