//! One start of the driver: its folder, the wait for its end, and its log.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{io, process, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::library::Library;
use crate::status::{Stall, Status};
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(20);
const LEAST_TIME_TO_START: Duration = Duration::from_secs(120);
const TIME_TO_END: Duration = Duration::from_secs(5);
const MOST_PRINTED_LINES: usize = 4;

/// What a job is to do.
#[derive(Default)]
pub(crate) struct Task<'a> {
    pub(crate) ranks: usize,
    pub(crate) settings: &'a [(String, String)],
    /// The driver's runs, or the functions that it is to look for.
    pub(crate) text: String,
    /// Without them it lists what the MPI has.
    pub(crate) plans: Option<&'a Path>,
}

/// A line of the driver's log.
pub(crate) struct Event {
    name: String,
    pub(crate) rank: u32,
    /// Its position in the task.
    pub(crate) run: usize,
    fields: Vec<String>,
}

/// A job that has ended.
pub(crate) struct Job {
    pub(crate) status: Status,
    pub(crate) has_hung: bool,
    events: Vec<Event>,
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
    /// `advance` is told how many runs have begun, now and then.
    pub(crate) fn run(library: &Library, task: &Task<'_>, advance: &mut dyn FnMut(usize)) -> Result<Job> {
        let folder = tempfile::Builder::new().prefix("job-").tempdir_in(library.folder.path())?;
        let status = Status::create(&folder.path().join("status"), task.ranks)?;
        let mut job = Job { status, has_hung: false, events: Vec::new(), folder };
        fs::write(job.path("log"), "")?;
        fs::write(job.path("task"), &task.text)?;
        task.plans.iter().try_for_each(|plans| symlink(plans, job.path("plans")))?;
        let printed = File::create(job.path("printed"))?;
        // Two checks that run side by side should not both start on the first core.
        let lane = process::id() as usize + rayon::current_thread_index().unwrap_or(0);
        let word = if task.plans.is_some() { "run" } else { "list" };
        let mut command = library.command(task.ranks, task.settings);
        command.arg(job.folder.path()).args([&task.ranks.to_string(), word, &lane.to_string()]);
        // Launchers that start together would race for one session folder.
        command.env("TMPDIR", job.folder.path());
        command.stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(printed).process_group(0);
        let mut child = command
            .spawn()
            .map_err(|error| Error(format!("cannot run `{}`: {error}", library.launcher[0])))?;
        let waited = job.wait(library, &mut child, advance);
        end(&mut child)?;
        waited?;
        job.status = Status::read(&job.path("status"))?;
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

    fn wait(&mut self, library: &Library, child: &mut Child, advance: &mut dyn FnMut(usize)) -> Result<()> {
        let mut stall = Stall::start(&self.status);
        while child.try_wait()?.is_none() {
            if library.is_interrupted.load(Ordering::Relaxed) {
                return Err(Error("interrupted".into()));
            }
            let status = Status::read(&self.path("status"))?;
            if !status.is_as_far_as(&self.status) {
                advance(status.runs_begun());
                stall = Stall::start(&status);
                self.status = status;
            }
            let has_started = self.status.runs_begun() > 0;
            let patience =
                if has_started { library.patience } else { library.patience.max(LEAST_TIME_TO_START) };
            if stall.exceeds(patience) {
                self.has_hung = true;
                break;
            }
            thread::sleep(POLL);
        }
        Ok(())
    }

    fn read_log(&mut self) -> io::Result<()> {
        let event = |line: &str| {
            let mut fields = line.split('\t').map(str::to_owned);
            let name = fields.next()?;
            let rank = fields.next()?.parse().ok()?;
            Some(Event { name, rank, run: fields.next()?.parse().unwrap_or(0), fields: fields.collect() })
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
