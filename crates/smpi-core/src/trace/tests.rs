//! Fixtures for the trace tests.

mod actions;
mod files;
mod properties;
mod recorded;
mod refusals;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::Read;
use std::rc::Rc;

use super::*;

/// Files in memory, with a count of the reads.
#[derive(Default)]
struct Folder {
    files: BTreeMap<String, Vec<u8>>,
    reads: Rc<Cell<usize>>,
}

impl Folder {
    fn with(mut self, path: &str, bytes: impl AsRef<[u8]>) -> Folder {
        self.files.insert(path.to_owned(), bytes.as_ref().to_vec());
        self
    }
}

impl TraceFiles for Folder {
    fn read_at(&self, path: &str, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.reads.set(self.reads.get() + 1);
        let bytes = self.files.get(path).ok_or(io::ErrorKind::NotFound)?;
        bytes.get(offset as usize..).unwrap_or_default().read(buffer)
    }
}

fn open(bytes: impl AsRef<[u8]>, dialect: Dialect) -> Result<Trace, InputError> {
    Trace::open(Folder::default().with("t", bytes), "t", dialect)
}

/// The actions of each rank, asked for in turns.
fn actions(trace: &Trace, ranks: u32) -> Result<Vec<Vec<Action>>, InputError> {
    let mut reader = trace.reader(ranks)?;
    let mut all = vec![Vec::new(); ranks as usize];
    loop {
        let mut ended = true;
        for (rank, actions) in (0..).zip(&mut all) {
            if let Some(line) = reader.next(rank)? {
                actions.push(line.action);
                ended = false;
            }
        }
        if ended {
            return Ok(all);
        }
    }
}

/// One line of rank 0 of 3.
fn parse(line: &str, dialect: Dialect) -> Result<Action, InputError> {
    Ok(actions(&open(format!("0 {line}"), dialect)?, 3)?.remove(0).remove(0))
}

fn compute(flops: f64) -> Action {
    Action::Compute { flops }
}

/// A valid line for 3 ranks, made from an action's usage.
fn example(name: &str) -> String {
    let mut line = name.to_owned();
    for word in action_usage(name).unwrap().split_whitespace() {
        line += if word.contains('×') { " 1 1 1" } else { " 1" };
    }
    line
}

#[track_caller]
fn assert_refused<T: fmt::Debug>(result: Result<T, InputError>, place: &str, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(
        message.starts_with(&format!("{place}: ")) && message.contains(cause),
        "wanted {cause}: {message}"
    );
}
