//! Sorts the ranks of a folder into jobs, and names each.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use smpi_probe::{Outline, Start};
use smpi_report::Job;

use crate::folder::{Note, Notes};

const MOST_NAMED_RANKS: usize = 8;

/// What is known of a rank before it is judged.
#[derive(Clone)]
pub(crate) struct Rank {
    pub(crate) file: PathBuf,
    pub(crate) rank: u32,
    pub(crate) size: u32,
    pub(crate) start: Start,
}

/// The ranks of one job that have a file, ascending. There is at least one.
pub(crate) struct Ranks(pub(crate) Vec<Rank>);

/// The jobs of `ranks`, in the order in which they started.
pub(crate) fn sort(mut ranks: Vec<Rank>) -> Result<Vec<Ranks>, String> {
    ranks.sort_by_key(|rank| (rank.rank, rank.start.time));
    let (mut jobs, mut turns) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for rank in ranks {
        let Rank { size, start: Start { job, launched, time, .. }, .. } = &rank;
        if rank.rank >= *size {
            return Err(format!("{}: the record is damaged", rank.file.display()));
        }
        if *size == 1 && *launched > 1 {
            let program = quoted(&rank.start.command);
            return Err(format!(
                "{launched} processes of `{program}` were each rank 0 of 1; \
                 the launcher belongs to another MPI than the program"
            ));
        }
        // A launcher may use a name again, and a script under it may run one program after another.
        let turn = *turns.entry((job.clone(), *size, rank.rank)).and_modify(|turn| *turn += 1).or_insert(0);
        if turn > 0 && job.is_empty() && (*size > 1 || *time == 0) {
            let cause =
                "the rank files are from more than one job, and their launcher does not name its jobs";
            return Err(format!("{cause}; give each job a folder of its own"));
        }
        jobs.entry((job.clone(), *size, turn)).or_default().push(rank);
    }
    let mut jobs = Vec::from_iter(jobs.into_values().map(Ranks));
    jobs.sort_by_key(|job| job.first().time);
    Ok(jobs)
}

impl Rank {
    /// With the modules of its stacks.
    pub(crate) fn read(file: PathBuf) -> io::Result<(Rank, Vec<PathBuf>)> {
        let Outline { rank, size, start, modules, .. } = Outline::read(&file)?;
        Ok((Rank { file, rank, size, start }, modules))
    }
}

impl Ranks {
    pub(crate) fn first(&self) -> &Start {
        &self.0[0].start
    }

    fn size(&self) -> u32 {
        self.0[0].size
    }

    /// A job whose records have no command goes by `folder`.
    pub(crate) fn name(&self, folder: &Path, launches: &Notes) -> Job {
        if self.first().command.is_empty() {
            return Job::new(folder.display().to_string(), self.size());
        }
        let parts = Vec::from_iter(self.0.chunk_by(|a, b| a.start.command == b.start.command));
        let commands = Vec::from_iter(parts.iter().map(|part| quoted(&part[0].start.command)));
        // Ranks of one program may each have arguments of their own.
        let mut programs =
            Vec::from_iter(parts.iter().map(|part| part[0].start.command.first()).zip(&commands));
        programs.dedup_by_key(|(program, _)| *program);
        let mut job = Job::new(Vec::from_iter(programs.iter().map(|it| &**it.1)).join(" : "), self.size());
        job.test = self.0.iter().find_map(|rank| test_name(&rank.start.test.to_string_lossy()));
        job.rerun = match self.launch_above(launches).or_else(|| self.launch_elsewhere(launches)) {
            Some(launch) => Some(rerun(&launch.working_folder, &quoted(&launch.words))),
            None if self.first().is_spawned => None,
            None if self.size() == 1 => Some(rerun(&self.first().folder, &job.command)),
            None => {
                let part = |(part, command): (&&[Rank], &String)| format!("-n {} {command}", part.len());
                let parts = Vec::from_iter(parts.iter().zip(&commands).map(part));
                Some(rerun(&self.first().folder, &format!("mpiexec {}", parts.join(" : "))))
            }
        };
        job
    }

    pub(crate) fn launchers(&self) -> impl Iterator<Item = &OsString> {
        self.0.iter().flat_map(|rank| &rank.start.launchers)
    }

    /// The launch that is a rank's nearest ancestor.
    pub(crate) fn launch_above<'a>(&self, launches: &'a Notes) -> Option<&'a Note> {
        self.launchers().find_map(|name| launches.get(name))
    }

    /// The one launch that ends with this job's command, for ranks that a daemon has started.
    fn launch_elsewhere<'a>(&self, launches: &'a Notes) -> Option<&'a Note> {
        let mut fitting = launches.values().filter(|it| ends_with(&it.words, &self.first().command));
        let launch = fitting.next()?;
        (self.has_launcher() && fitting.all(|other| other == launch)).then_some(launch)
    }

    pub(crate) fn may_be_launched_by(&self, line: &[OsString]) -> bool {
        let is_named = |program| line.iter().any(|word| is_same(word, program));
        self.has_launcher() && self.first().command.first().is_some_and(is_named)
    }

    fn has_launcher(&self) -> bool {
        self.size() > 1 || self.first().launched > 0
    }

    /// Whether `command` is this job's own, perhaps behind others such as `env`, rather than a runner of tests.
    pub(crate) fn is_all_of(&self, command: &[OsString], launches: &Notes) -> bool {
        let lines = self.launchers().filter_map(|name| launches.get(name)).map(|launch| &launch.words);
        lines.chain(self.0.iter().map(|rank| &rank.start.command)).any(|words| ends_with(command, words))
    }

    pub(crate) fn missing(&self) -> Option<String> {
        let (size, count) = (self.size(), self.size() as usize - self.0.len());
        let missing = (0..size).filter(|rank| self.0.binary_search_by_key(rank, |it| it.rank).is_err());
        let named: Vec<_> = missing.take(MOST_NAMED_RANKS).map(|rank| rank.to_string()).collect();
        let more = if count > named.len() { ", ..." } else { "" };
        (count > 0)
            .then(|| format!("there is no file for {count} of {size} ranks ({}{more})", named.join(", ")))
    }
}

/// Whether `line` ends with the command `words`, whose program a launcher may have looked up.
fn ends_with(line: &[OsString], words: &[OsString]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    line.strip_suffix(arguments).and_then(<[_]>::last).is_some_and(|word| is_same(word, program))
}

fn is_same(program: &OsString, other: &OsString) -> bool {
    Path::new(program).file_name() == Path::new(other).file_name()
}

/// From the value of a test runner's variable, to which pytest adds the phase.
pub(crate) fn test_name(value: &str) -> Option<String> {
    let name = [" (setup)", " (call)", " (teardown)"].iter().find_map(|phase| value.strip_suffix(phase));
    Some(name.unwrap_or(value).to_owned()).filter(|name| !name.is_empty())
}

fn rerun(folder: &Path, command: &str) -> String {
    in_folder(folder, &format!("smpi watch -- {command}"))
}

pub(crate) fn in_folder(folder: &Path, command: &str) -> String {
    format!("cd {} && {command}", quoted(&[folder.into()]))
}

/// The words as a shell reads them.
pub fn quoted(words: &[OsString]) -> String {
    let quote = |word: &OsString| {
        let word = word.to_string_lossy();
        shlex::try_quote(&word).map_or_else(|_| word.to_string(), String::from)
    };
    Vec::from_iter(words.iter().map(quote)).join(" ")
}
