//! Profiles under dhat, which records a backtrace for each allocation.

mod file;
mod silence;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

use self::file::{DhatFile, Figures};
use crate::allocator::unwatched;
use crate::group::registry;
use crate::{Frame, NotInstalled, ThreadGroup};

/// Runs `work` under dhat, recording the allocations of a new [`ThreadGroup`]. It is about 20 times slower.
///
/// Profiles on several threads take turns. A [`measure`](crate::measure) inside `work` stays exact.
pub fn profile(work: impl FnOnce()) -> Result<Profile, ProfileError> {
    profile_until(|_| work())
}

/// As [`profile`], but the profile ends when `work` calls the function that it is given, if it does.
/// [`Profile::leaked_sites`] then has what was live at that moment.
pub fn profile_until(work: impl FnOnce(&dyn Fn())) -> Result<Profile, ProfileError> {
    ThreadGroup::start()?.profile_until(work)
}

impl ThreadGroup {
    /// As [`profile_until`], in a new round of this group.
    pub fn profile_until(&self, work: impl FnOnce(&dyn Fn())) -> Result<Profile, ProfileError> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

        if registry::any_of_this_thread(|group| group.is_profiled) {
            return Err(ProfileError::Nested);
        }
        let turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        // Taking the output stops the profiler, and dhat panics if it is then dropped as well.
        let start = || ManuallyDrop::new(dhat::Profiler::builder().trim_backtraces(None).build());
        let profiler = RefCell::new(Some(unwatched(start)));
        let json = RefCell::new(String::new());
        let stop = || {
            let Some(mut profiler) = profiler.take() else { return };
            registry::stop_profiling(self.id);
            json.replace(unwatched(|| silence::silently(|| profiler.drop_and_get_memory_output())));
        };
        self.begin_round();
        registry::with(self.id, |group| group.is_profiled = true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&stop)));
        stop();
        drop(turn);
        if let Err(payload) = outcome {
            panic::resume_unwind(payload);
        }
        let file = unwatched(|| DhatFile::parse(&json.take()));
        Ok(Profile { file: file.map_err(|error| ProfileError::Unreadable(error.into()))? })
    }
}

/// Where a piece of work allocated. Its stacks have no frames of the allocator or the standard library.
#[derive(Clone, Debug)]
pub struct Profile {
    file: DhatFile,
}

/// A line of source and what it allocated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocationSite {
    /// The innermost call that is not in a fetched dependency.
    pub frame: Frame,
    /// The calls that led to it, innermost first, on the path that allocated most.
    pub callers: Vec<Frame>,
    /// The size of the blocks together.
    pub bytes: u64,
    /// The number of blocks.
    pub blocks: u64,
}

impl Profile {
    /// The whole profile, as DHAT's viewer opens it.
    pub fn json(&self) -> String {
        self.file.to_json()
    }

    /// The same profile, in which all that was allocated within an interface belongs to the line that called it.
    /// What was never freed stays at its own line, where the fault is.
    #[must_use]
    pub fn charged_to_callers_of(mut self, is_interface: impl Fn(&Frame) -> bool) -> Profile {
        for stack in self.file.stacks.iter_mut().filter(|stack| stack.figures.end_blocks == 0) {
            let Some(first) = stack.frames.iter().position(&is_interface) else { continue };
            let caller = stack.frames[first..].iter().position(|frame| !is_interface(frame));
            stack.frames.drain(..caller.map_or(0, |caller| first + caller));
        }
        self
    }

    /// Every allocating line with all that it allocated, largest first.
    pub fn top_sites(&self) -> Vec<AllocationSite> {
        self.sites(|figures| (figures.total_bytes, figures.total_blocks))
    }

    /// The lines whose blocks were still live at the end, largest first.
    pub fn leaked_sites(&self) -> Vec<AllocationSite> {
        self.sites(|figures| (figures.end_bytes, figures.end_blocks))
    }

    /// The lines that hold more at the end than at the end of `earlier`, with the bytes that they gained, largest first.
    pub fn grown_sites(&self, earlier: &Profile) -> Vec<AllocationSite> {
        let (before, mut sites) = (earlier.leaked_sites(), self.leaked_sites());
        for site in &mut sites {
            let old = before.iter().find(|old| site_key(&old.frame) == site_key(&site.frame));
            site.bytes = site.bytes.saturating_sub(old.map_or(0, |old| old.bytes));
        }
        sites.retain(|site| site.bytes > 0);
        sites.sort_by_key(|site| Reverse(site.bytes));
        sites
    }

    fn sites(&self, bytes_and_blocks: impl Fn(&Figures) -> (u64, u64)) -> Vec<AllocationSite> {
        let mut stacks = Vec::from_iter(&self.file.stacks);
        stacks.sort_by_key(|stack| (Reverse(bytes_and_blocks(&stack.figures)), &stack.frames));
        let mut by_line = BTreeMap::new();
        for stack in stacks {
            let own = stack.frames.iter().position(|frame| !frame.is_in_dependency()).unwrap_or(0);
            let frame = &stack.frames[own];
            let site = by_line.entry(site_key(frame)).or_insert_with(|| AllocationSite {
                frame: frame.clone(),
                callers: stack.frames[own + 1..].to_vec(),
                bytes: 0,
                blocks: 0,
            });
            let (bytes, blocks) = bytes_and_blocks(&stack.figures);
            site.bytes += bytes;
            site.blocks += blocks;
        }
        let mut sites: Vec<_> = by_line.into_values().filter(|site| site.blocks > 0).collect();
        sites.sort_by_key(|site| Reverse(site.bytes));
        sites
    }
}

/// Without debug information there are no lines, and only the function tells sites apart.
fn site_key(Frame { function, file, line }: &Frame) -> (&str, u32, Option<&str>) {
    (file, *line, (*line == 0).then_some(function))
}

impl fmt::Display for AllocationSite {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let AllocationSite { frame: Frame { function, file, line }, bytes, blocks, .. } = self;
        let plural = |count: &u64| if *count == 1 { "" } else { "s" };
        let (s_bytes, s_blocks) = (plural(bytes), plural(blocks));
        write!(formatter, "{bytes} byte{s_bytes} in {blocks} block{s_blocks} at {file}:{line} ({function})")
    }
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
