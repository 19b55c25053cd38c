//! The files that `-trace` and `-trace-ti` write. An earlier trace stays as it is until the new one is whole.

use std::cell::RefCell;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use smpi_core::{TraceFormat, TraceOutput, TracingSettings};
use smpi_report::output::{Destination, Paths};

use super::machine::read_text;

/// The most text held back for all ranks' files together, since none of them is kept open.
const MOST_BUFFERED: usize = 8 << 20;

pub struct TraceWriter<'a> {
    /// Of the Paje trace, or of the index.
    destination: &'a Destination,
    files: RefCell<Files>,
}

enum Files {
    /// A file with no name, so that a run that is killed leaves nothing behind.
    Spool(BufWriter<File>),
    /// A pipe or a device, whose reader may follow the run.
    Stream(BufWriter<Box<dyn Write>>),
    Indexed(RankFiles),
}

/// The files of a time-independent trace. A time in their names spares those of an earlier recording.
struct RankFiles {
    folder: PathBuf,
    /// How each name starts.
    time: String,
    /// By file: one for each rank, or one for all.
    buffers: Vec<String>,
    buffered: usize,
    /// Whether the index lists them. If not, they go when the run ends.
    are_listed: bool,
}

/// Where the trace that `settings` ask for goes, if they ask for one.
pub fn destination(settings: &TracingSettings, paths: &mut Paths) -> Result<Option<Destination>> {
    if !settings.enabled() {
        return Ok(None);
    }
    ensure!(
        settings.smpi(),
        "tracing:yes needs tracing/smpi:yes, since only ranks are traced; -trace sets both"
    );
    let name = settings.filename();
    let destination = paths.add_output(Path::new(name))?;
    if settings.format() == TraceFormat::TimeIndependent {
        let Destination::File(_) = destination else {
            bail!(
                "cannot write {name}: a trace to replay is an index and a folder, so it needs a file's name"
            );
        };
        let folder = rank_folder(settings);
        if folder.exists() {
            Destination::check(&folder.join("rank-1.txt"))?;
        } else {
            paths.add_output(&folder)?;
        }
    }
    Ok(Some(destination))
}

fn rank_folder(settings: &TracingSettings) -> PathBuf {
    format!("{}_files", settings.filename()).into()
}

impl<'a> TraceWriter<'a> {
    pub fn new(settings: &TracingSettings, destination: &'a Destination, ranks: usize) -> Result<Self> {
        let comments = settings.comment_file().map(read_text).transpose()?.unwrap_or_default();
        let start = || -> io::Result<Self> {
            let writer = |files| TraceWriter { destination, files: RefCell::new(files) };
            let writer = writer(match destination {
                _ if settings.format() == TraceFormat::TimeIndependent => {
                    return Ok(writer(Files::Indexed(RankFiles::new(settings, ranks))));
                }
                Destination::File(path) => {
                    Files::Spool(BufWriter::new(tempfile::tempfile_in(path.parent().unwrap_or(path))?))
                }
                Destination::Stream(path) => {
                    Files::Stream(BufWriter::new(Box::new(File::options().append(true).open(path)?)))
                }
                Destination::StandardOutput => Files::Stream(BufWriter::new(Box::new(io::stdout()))),
            });
            comments.lines().try_for_each(|line| writer.write_line(None, &format!("# {line}\n")))?;
            Ok(writer)
        };
        start().with_context(|| format!("cannot write {}", settings.filename()))
    }

    /// Puts the trace in the place of the earlier one.
    pub fn finish(self) -> Result<()> {
        match self.files.into_inner() {
            Files::Spool(spool) => self.destination.write_with(|out| {
                let mut spool = spool.into_inner()?;
                spool.rewind()?;
                io::copy(&mut spool, out).map(drop)
            }),
            Files::Stream(mut stream) => stream.flush().context("cannot write the trace"),
            Files::Indexed(mut files) => {
                files.flush().with_context(|| format!("cannot write in {}", files.folder.display()))?;
                self.destination.write_with(|out| {
                    files.paths().try_for_each(|path| writeln!(out, "{}", path.display()))
                })?;
                files.are_listed = true;
                Ok(())
            }
        }
    }
}

impl TraceOutput for TraceWriter<'_> {
    fn write_line(&self, rank: Option<u32>, line: &str) -> io::Result<()> {
        match &mut *self.files.borrow_mut() {
            Files::Spool(spool) => spool.write_all(line.as_bytes()),
            Files::Stream(stream) => stream.write_all(line.as_bytes()),
            Files::Indexed(files) => files.push(rank.unwrap_or(0) as usize, line),
        }
    }
}

impl RankFiles {
    fn new(settings: &TracingSettings, ranks: usize) -> RankFiles {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        RankFiles {
            folder: rank_folder(settings),
            time: format!("{now:.6}"),
            buffers: vec![String::new(); if settings.one_file() { 1 } else { ranks }],
            buffered: 0,
            are_listed: false,
        }
    }

    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        (1..=self.buffers.len()).map(|number| self.folder.join(format!("{}_rank-{number}.txt", self.time)))
    }

    fn push(&mut self, rank: usize, line: &str) -> io::Result<()> {
        let files = self.buffers.len();
        self.buffers[rank % files].push_str(line);
        self.buffered += line.len();
        if self.buffered > MOST_BUFFERED.max(256 * files) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        for (path, text) in self.paths().zip(&self.buffers).filter(|(_, text)| !text.is_empty()) {
            OpenOptions::new().create(true).append(true).open(path)?.write_all(text.as_bytes())?;
        }
        self.buffers.fill_with(String::new);
        self.buffered = 0;
        Ok(())
    }
}

impl Drop for RankFiles {
    fn drop(&mut self) {
        if !self.are_listed {
            // Some were never started, and the folder may hold an earlier recording.
            self.paths().for_each(|path| drop(fs::remove_file(path)));
            drop(fs::remove_dir(&self.folder));
        }
    }
}
