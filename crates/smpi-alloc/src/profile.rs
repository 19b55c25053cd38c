//! Profiles under dhat, which records a backtrace for each allocation.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;

use crate::allocator::THREAD;
use crate::site::{AllocationSite, Place};
use crate::{Gauge, NotInstalled};

/// Runs `work` under dhat, recording this thread's allocations only. It is about 20 times slower.
///
/// Profiles on several threads take turns. A [`measure`](crate::measure) inside `work` stays exact;
/// one around this call also sees dhat's own tables.
pub fn profile(work: impl FnOnce()) -> Result<Profile, ProfileError> {
    profile_until(|_| work())
}

/// As [`profile`], but the profile ends when `work` calls the function that it is given, if it does.
/// [`Profile::leaked_sites`] then has what was live at that moment.
pub fn profile_until(work: impl FnOnce(&dyn Fn())) -> Result<Profile, ProfileError> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

    if THREAD.with(|thread| thread.profiling.get()) {
        return Err(ProfileError::Nested);
    }
    // Allocations reach dhat only while a gauge is running.
    let _gauge = Gauge::start()?;
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    // Taking the output stops the profiler, and dhat panics if it is then dropped as well.
    let profiler = RefCell::new(ManuallyDrop::new(dhat::Profiler::builder().trim_backtraces(None).build()));
    let json = Cell::new(String::new());
    let stop = || {
        if THREAD.with(|thread| thread.profiling.replace(false)) {
            json.set(without_standard_error(|| profiler.borrow_mut().drop_and_get_memory_output()));
        }
    };
    THREAD.with(|thread| thread.profiling.set(true));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&stop)));
    stop();
    if let Err(payload) = outcome {
        panic::resume_unwind(payload);
    }
    Profile::from_json(json.take()).map_err(|error| ProfileError::Unreadable(error.into()))
}

/// Where a piece of work allocated.
#[derive(Clone, Debug)]
pub struct Profile {
    json: String,
    stacks: Vec<(Place, Stack)>,
}

impl Profile {
    /// The whole profile, as DHAT's viewer opens it.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// Every allocating line with all that it allocated, largest first.
    pub fn top_sites(&self) -> Vec<AllocationSite> {
        self.sites(|stack| (stack.total_bytes, stack.total_blocks))
    }

    /// The lines whose blocks were still live at the end, largest first.
    pub fn leaked_sites(&self) -> Vec<AllocationSite> {
        self.sites(|stack| (stack.end_bytes, stack.end_blocks))
    }

    /// The lines that hold more at the end than at the end of `earlier`, with the bytes that they gained, largest first.
    pub fn grown_sites(&self, earlier: &Profile) -> Vec<AllocationSite> {
        let (before, mut sites) = (earlier.leaked_sites(), self.leaked_sites());
        for site in &mut sites {
            let key = site_key(&site.file, site.line, &site.function);
            let old = before.iter().find(|old| site_key(&old.file, old.line, &old.function) == key);
            site.bytes = site.bytes.saturating_sub(old.map_or(0, |old| old.bytes));
        }
        sites.retain(|site| site.bytes > 0);
        sites.sort_by_key(|site| Reverse(site.bytes));
        sites
    }

    fn sites(&self, bytes_and_blocks: impl Fn(&Stack) -> (u64, u64)) -> Vec<AllocationSite> {
        let mut by_line = BTreeMap::new();
        for (place, stack) in &self.stacks {
            let (bytes, blocks) = bytes_and_blocks(stack);
            let key = site_key(&place.file, place.line, &place.function);
            let site = by_line.entry(key).or_insert_with(|| place.empty_site());
            site.bytes += bytes;
            site.blocks += blocks;
        }
        let mut sites: Vec<_> = by_line.into_values().filter(|site| site.blocks > 0).collect();
        sites.sort_by_key(|site| Reverse(site.bytes));
        sites
    }

    fn from_json(json: String) -> serde_json::Result<Profile> {
        let DhatFile { stacks, frames } = serde_json::from_str(&json)?;
        let places: Vec<_> = frames.iter().map(|frame| Place::of_frame(frame)).collect();
        let stacks = stacks.into_iter().map(|stack| {
            let innermost = stack.frames.iter().find_map(|&frame| places.get(frame)?.clone());
            (innermost.unwrap_or_else(Place::unknown), stack)
        });
        Ok(Profile { json, stacks: stacks.collect() })
    }
}

/// Without debug information there are no lines, and only the function tells sites apart.
fn site_key<'a>(file: &'a str, line: u32, function: &'a str) -> (&'a str, u32, Option<&'a str>) {
    (file, line, (line == 0).then_some(function))
}

/// Why there is no profile.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProfileError {
    /// The tracking allocator is not the global one.
    #[error(transparent)]
    NotInstalled(#[from] NotInstalled),
    /// `profile` was called from work that is being profiled.
    #[error("cannot start a heap profile inside another")]
    Nested,
    /// dhat's output is not in the expected format.
    #[error("cannot read dhat's profile: {0}")]
    Unreadable(io::Error),
}

#[derive(Deserialize)]
struct DhatFile {
    #[serde(rename = "pps")]
    stacks: Vec<Stack>,
    #[serde(rename = "ftbl")]
    frames: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
struct Stack {
    #[serde(rename = "tb")]
    total_bytes: u64,
    #[serde(rename = "tbk")]
    total_blocks: u64,
    #[serde(rename = "eb")]
    end_bytes: u64,
    #[serde(rename = "ebk")]
    end_blocks: u64,
    /// Indices into the frame table, innermost first.
    #[serde(rename = "fs")]
    frames: Vec<usize>,
}

/// dhat prints a summary when it stops, and has no switch for that. If the stream cannot be
/// diverted, the summary shows and nothing else is lost.
#[cfg(unix)]
fn without_standard_error<T>(work: impl FnOnce() -> T) -> T {
    use std::os::fd::{AsFd, OwnedFd};

    use nix::unistd::dup2_stderr;

    struct Restore(OwnedFd);
    impl Drop for Restore {
        fn drop(&mut self) {
            let _ = dup2_stderr(&self.0);
        }
    }

    // The lock makes other threads wait, so that their messages are not lost.
    let stream = io::stderr().lock();
    let _restore = stream.as_fd().try_clone_to_owned().and_then(|original| {
        dup2_stderr(std::fs::File::options().write(true).open("/dev/null")?)?;
        Ok(Restore(original))
    });
    work()
}

#[cfg(not(unix))]
fn without_standard_error<T>(work: impl FnOnce() -> T) -> T {
    work()
}
