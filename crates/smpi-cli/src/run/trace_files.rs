//! The files that `-trace` and `-trace-ti` write.

use std::cell::RefCell;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use smpi_core::{TraceFormat, TraceOutput, TracingSettings};

use super::machine::read_text;

/// The most text held back for all ranks' files together, since none of them is kept open.
const MOST_BUFFERED: usize = 8 << 20;

pub struct TraceWriter(RefCell<Files>);

enum Files {
    One(BufWriter<File>),
    PerRank(RankFiles),
}

struct RankFiles {
    prefix: String,
    /// By rank.
    buffers: Vec<String>,
    buffered: usize,
}

impl TraceWriter {
    /// Starts the files that `settings` ask for, if any. `replayed` is a trace that must not be overwritten.
    pub fn create(
        settings: &TracingSettings,
        ranks: usize,
        replayed: Option<&str>,
    ) -> Result<Option<TraceWriter>> {
        if !settings.enabled() {
            return Ok(None);
        }
        ensure!(
            settings.smpi(),
            "tracing:yes needs tracing/smpi:yes, since only ranks are traced; -trace sets both"
        );
        let name = settings.filename();
        if let (Ok(output), Some(Ok(input))) = (fs::canonicalize(name), replayed.map(fs::canonicalize))
            && output == input
        {
            bail!("{name}: this is the trace being replayed; name another output with -trace-file");
        }
        let comments = settings.comment_file().map(read_text).transpose()?.unwrap_or_default();
        let files = match settings.format() {
            TraceFormat::TimeIndependent => create_indexed(name, ranks, settings.one_file()),
            _ => create_commented(name, &comments),
        };
        Ok(Some(TraceWriter(files.with_context(|| format!("cannot write {name}"))?.into())))
    }

    pub fn finish(self) -> Result<()> {
        let flushed = match self.0.into_inner() {
            Files::One(mut file) => file.flush(),
            Files::PerRank(mut files) => files.flush(),
        };
        flushed.context("cannot write the trace")
    }
}

fn create_commented(name: &str, comments: &str) -> io::Result<Files> {
    let mut file = BufWriter::new(File::create(name)?);
    comments.lines().try_for_each(|line| writeln!(file, "# {line}"))?;
    Ok(Files::One(file))
}

/// The index `name`, and its files in `name_files`. A time in their names spares those of an earlier recording.
fn create_indexed(name: &str, ranks: usize, is_merged: bool) -> io::Result<Files> {
    let mut index = BufWriter::new(File::create(name)?);
    let folder = PathBuf::from(format!("{name}_files"));
    if !folder.is_dir() {
        fs::create_dir(&folder)?;
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let files = RankFiles {
        prefix: format!("{name}_files/{now:.6}_rank-"),
        buffers: vec![String::new(); ranks],
        buffered: 0,
    };
    (0..if is_merged { 1 } else { ranks }).try_for_each(|rank| writeln!(index, "{}", files.path(rank)))?;
    index.flush()?;
    Ok(if is_merged {
        Files::One(BufWriter::new(File::create(files.path(0))?))
    } else {
        Files::PerRank(files)
    })
}

impl TraceOutput for TraceWriter {
    fn write_line(&self, rank: Option<u32>, line: &str) -> io::Result<()> {
        match &mut *self.0.borrow_mut() {
            Files::One(file) => file.write_all(line.as_bytes()),
            Files::PerRank(files) => {
                files.buffers[rank.unwrap_or(0) as usize].push_str(line);
                files.buffered += line.len();
                if files.buffered > MOST_BUFFERED.max(256 * files.buffers.len()) {
                    files.flush()
                } else {
                    Ok(())
                }
            }
        }
    }
}

impl RankFiles {
    fn path(&self, rank: usize) -> String {
        format!("{}{}.txt", self.prefix, rank + 1)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.buffered = 0;
        for rank in 0..self.buffers.len() {
            let text = std::mem::take(&mut self.buffers[rank]);
            if !text.is_empty() {
                OpenOptions::new()
                    .create(true)
                    .append(true)
                    .open(self.path(rank))?
                    .write_all(text.as_bytes())?;
            }
        }
        Ok(())
    }
}
