//! One start of the driver: its folder, the wait for its end, and its log.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::library::{Family, Library};
use crate::{Error, Result};

/// The driver's `struct status`: a count of cycles, and the name of a call.
const STATUS_BYTES: usize = 64;
const COUNT_BYTES: usize = 8;
const POLL: Duration = Duration::from_millis(10);
const LEAST_TIME_TO_START: Duration = Duration::from_secs(60);
const TIME_TO_END: Duration = Duration::from_secs(5);
const MOST_PRINTED_LINES: usize = 4;

/// What a job is to do.
#[derive(Default)]
pub(crate) struct Task<'a> {
    pub(crate) ranks: usize,
    pub(crate) settings: &'a [(String, String)],
    /// The driver's `runs` and the path of its `plans`. Without them it lists what the MPI has.
    pub(crate) runs: Option<(String, &'a Path)>,
}

/// A line of the driver's log.
pub(crate) struct Event {
    pub(crate) name: String,
    pub(crate) rank: u32,
    fields: Vec<String>,
}

/// A job that has ended.
pub(crate) struct Job {
    pub(crate) events: Vec<Event>,
    pub(crate) has_hung: bool,
    folder: TempDir,
}

impl Event {
    /// Empty if the line was cut short.
    pub(crate) fn text(&self, field: usize) -> &str {
        self.fields.get(field).map_or("", String::as_str)
    }

    pub(crate) fn number(&self, field: usize) -> i64 {
        self.text(field).parse().unwrap_or(0)
    }
}

impl Job {
    /// `started` is told the index of the latest run, now and then.
    pub(crate) fn run(library: &Library, task: &Task<'_>, started: &mut dyn FnMut(usize)) -> Result<Job> {
        let folder = tempfile::Builder::new().prefix("job-").tempdir_in(library.folder.path())?;
        let mut job = Job { events: Vec::new(), has_hung: false, folder };
        fs::write(job.path("log"), "")?;
        fs::write(job.path("status"), vec![0; task.ranks * STATUS_BYTES])?;
        let mut word = "list";
        if let Some((runs, plans)) = &task.runs {
            fs::write(job.path("runs"), runs)?;
            symlink(plans, job.path("plans"))?;
            // Open MPI yields by itself, and SimGrid is one process.
            let spins = library.family == Family::Mpich && task.ranks > 1;
            word = if spins { "take-turns" } else { "run" };
        }
        let printed = File::create(job.path("printed"))?;
        let mut command = library.command(task.ranks, task.settings);
        command.arg(job.folder.path()).args([&task.ranks.to_string(), word]);
        command.stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(printed).process_group(0);
        let mut child = command
            .spawn()
            .map_err(|error| Error(format!("cannot run `{}`: {error}", library.launcher[0])))?;
        let waited = job.wait(library, &mut child, started);
        end(&mut child)?;
        waited?;
        job.read_log()?;
        let refusal = job.all("refused").next().map(|event| Error(event.text(0).to_owned()));
        refusal.map_or(Ok(job), Err)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn all<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a Event> {
        self.events.iter().filter(move |event| event.name == name)
    }

    pub(crate) fn is_done(&self) -> bool {
        self.all("done").next().is_some()
    }

    /// The index of the run that began last.
    pub(crate) fn last_run(&self) -> Option<usize> {
        self.all("run").next_back().map(|event| event.number(0) as usize)
    }

    /// The events since then.
    pub(crate) fn in_last_run<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Event> {
        let start = self.events.iter().rposition(|event| event.name == "run").unwrap_or(0);
        self.events[start..].iter().filter(move |event| event.name == name)
    }

    /// Each rank that was last seen in a call of a cycle, with that call.
    pub(crate) fn calls(&self) -> io::Result<Vec<(u32, String)>> {
        let name =
            |slot: &[u8]| String::from_utf8_lossy(&slot[COUNT_BYTES..]).trim_end_matches('\0').to_owned();
        let status = fs::read(self.path("status"))?;
        Ok((0..).zip(status.chunks(STATUS_BYTES).map(name)).filter(|(_, call)| !call.is_empty()).collect())
    }

    pub(crate) fn printed(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("printed")).unwrap_or_default()).into_owned()
    }

    /// The first lines with words that the launcher and the ranks have printed.
    pub(crate) fn first_printed(&self) -> Vec<String> {
        let printed = self.printed();
        let lines = printed.lines().map(str::trim).filter(|line| line.contains(char::is_alphabetic));
        lines.take(MOST_PRINTED_LINES).map(|line| line.chars().take(240).collect()).collect()
    }

    pub(crate) fn failed_to_start(&self, library: &Library, ranks: usize) -> Error {
        let lines = String::from_iter(self.first_printed().iter().map(|line| format!("\n  {line}")));
        let (launcher, wrapper) = (library.launcher.join(" "), library.wrapper.join(" "));
        Error(format!("`{launcher}` does not start a job of size {ranks} that `{wrapper}` has built{lines}"))
    }

    fn wait(&mut self, library: &Library, child: &mut Child, started: &mut dyn FnMut(usize)) -> Result<()> {
        let (mut seen, mut since) = ((0, Vec::new()), Instant::now());
        while child.try_wait()?.is_none() {
            if library.is_interrupted.load(Ordering::Relaxed) {
                return Err(Error("interrupted".into()));
            }
            let status = fs::read(self.path("status"))?;
            let counts = status.chunks(STATUS_BYTES).flat_map(|slot| &slot[..COUNT_BYTES]).copied().collect();
            let now = (fs::metadata(self.path("log"))?.len(), counts);
            if now != seen {
                if now.0 != seen.0 {
                    self.last_run_in_log()?.into_iter().for_each(&mut *started);
                }
                (seen, since) = (now, Instant::now());
            }
            let patience =
                if seen.0 == 0 { library.patience.max(LEAST_TIME_TO_START) } else { library.patience };
            if since.elapsed() > patience {
                self.has_hung = true;
                break;
            }
            thread::sleep(POLL);
        }
        Ok(())
    }

    fn last_run_in_log(&self) -> io::Result<Option<usize>> {
        let log = fs::read(self.path("log"))?;
        let log = String::from_utf8_lossy(&log);
        Ok(log.lines().rev().find_map(|line| line.strip_prefix("run\t0\t")?.parse().ok()))
    }

    fn read_log(&mut self) -> io::Result<()> {
        let event = |line: &str| {
            let mut fields = line.split('\t').map(str::to_owned);
            Some(Event { name: fields.next()?, rank: fields.next()?.parse().ok()?, fields: fields.collect() })
        };
        self.events =
            String::from_utf8_lossy(&fs::read(self.path("log"))?).split('\n').filter_map(event).collect();
        Ok(())
    }
}

/// Gives the launcher time to end its ranks, which may have groups of their own.
fn end(child: &mut Child) -> io::Result<()> {
    let (group, start) = (Pid::from_raw(child.id() as i32), Instant::now());
    if child.try_wait()?.is_some() {
        return Ok(());
    }
    killpg(group, Signal::SIGTERM)?;
    while child.try_wait()?.is_none() {
        if start.elapsed() > TIME_TO_END {
            killpg(group, Signal::SIGKILL)?;
        }
        thread::sleep(POLL);
    }
    Ok(())
}
