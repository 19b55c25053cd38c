//! The `heap` and `growth` checks for any Rust closure, with no MPI involved.

mod rounds;

use std::hint::black_box;
use std::path::PathBuf;
use std::{env, fs, io};

use smpi_alloc::{GroupUse, NotInstalled, Profile, ProfileError};
use smpi_report::{Failure, Finding, Label, Note, Place};

use self::rounds::{Rounds, Work, follows_new_threads};
use crate::Report;
use crate::heap::{self, LEAST_STEPS_FOR_BYTES};

const DEFAULT_STEPS: usize = 32;

/// Checks that a closure gives back all that it allocates, and does not hold more with every call.
///
/// All steps run once unmeasured, as a static that is built on first use is no leak. The check covers the
/// calling thread and those that [work for it](smpi_alloc::ThreadGroup). After a finding the steps run again under
/// dhat, to name the allocating line.
///
/// ```
/// use smpi_leakcheck::{HeapCheck, TrackingAllocator};
///
/// #[global_allocator]
/// static ALLOCATOR: TrackingAllocator = TrackingAllocator;
///
/// # fn main() {
/// HeapCheck::new("join").run(|| ["a", "b"].join(",")).assert_clean();
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct HeapCheck {
    name: String,
    steps: usize,
}

/// The result of a [`HeapCheck`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "it holds the findings; call `assert_clean` or `snapshot`"]
pub struct HeapChecked {
    /// The verdict and findings. Without the tracking allocator, the verdict is `failed`.
    pub report: Report,
    /// The dhat profile that was written, if there is a finding.
    pub profile: Option<PathBuf>,
    figures: String,
}

impl HeapCheck {
    /// A check of 32 steps. `name` goes into the file name of its profile.
    pub fn new(name: impl Into<String>) -> HeapCheck {
        HeapCheck { name: name.into(), steps: DEFAULT_STEPS }
    }

    /// How often the closure is called. A bounded cache must be full after half of the steps.
    ///
    /// # Panics
    ///
    /// With fewer than 16, which cannot show growth.
    #[track_caller]
    pub fn steps(self, steps: usize) -> HeapCheck {
        assert!(
            steps >= LEAST_STEPS_FOR_BYTES,
            "the growth check needs at least {LEAST_STEPS_FOR_BYTES} steps"
        );
        HeapCheck { steps, ..self }
    }

    /// Calls `step` for every step, and drops what it returns.
    pub fn run<T>(&self, mut step: impl FnMut() -> T) -> HeapChecked {
        self.run_on(|| (), |(), _| step())
    }

    /// Builds a state, calls `step` with it and the number of each step from 0, and drops it.
    pub fn run_on<S, T>(
        &self,
        mut build: impl FnMut() -> S,
        mut step: impl FnMut(&mut S, usize) -> T,
    ) -> HeapChecked {
        let mut work = |steps: usize, after_step: &mut dyn FnMut(usize)| {
            let mut state = build();
            for number in 0..steps {
                drop(black_box(step(black_box(&mut state), number)));
                after_step(number);
            }
        };
        self.judge(&mut work).unwrap_or_else(|error| {
            let report = Report::new(Vec::new(), Some(Failure::new(0, Place::default(), error.to_string())));
            HeapChecked { report, profile: None, figures: String::new() }
        })
    }

    fn judge(&self, work: &mut Work) -> Result<HeapChecked, NotInstalled> {
        let steps = self.steps;
        let sees_threads = follows_new_threads();
        let (reading, fault) = Rounds::run(steps, work, |rounds, reading, work| {
            if reading.leaked_bytes() > 0 {
                let profile = rounds.profile_leak(work);
                let mut finding = heap::leak(reading.leaked_bytes(), &profile, file!());
                finding.message += &format!(" in {} steps", reading.steps);
                return Some((finding, profile));
            }
            let mut finding = heap::growth(reading.levels, steps)?;
            let profile = self.profile_growth(&mut finding, rounds, work);
            Some((finding, profile))
        })?;
        let GroupUse { allocations, peak_bytes, .. } = reading.heap;
        let [_, _, held] = reading.levels;
        let figures = format!(
            "steps        {steps}\nallocations  {allocations}\npeak bytes   {peak_bytes}\nheld bytes   {held}\n"
        );

        let mut findings = Vec::new();
        let mut path = None;
        if let Some((mut finding, profile)) = fault {
            let written = profile.ok().map(|profile| self.write(&profile));
            finding.notes.extend(written.as_ref().map(|written| match written {
                Ok(path) => Note::new(Label::Profile, None, path.display().to_string()),
                Err(error) => Note::new(Label::Profile, None, format!("cannot write it: {error}")),
            }));
            findings.push(finding);
            path = written.and_then(Result::ok);
        }
        let mut report = Report::new(findings, None);
        if !sees_threads {
            report
                .leave_unchecked("new threads, which this release of Rust starts in another way".to_owned());
        }
        Ok(HeapChecked { report, profile: path, figures })
    }

    /// Points `finding` at the lines that hold more after all steps than after half, and returns the longer profile.
    fn profile_growth(
        &self,
        finding: &mut Finding,
        rounds: &Rounds,
        work: &mut Work,
    ) -> Result<Profile, ProfileError> {
        let middle = rounds.profile_held(self.steps / 2, work)?;
        let late = rounds.profile_held(self.steps, work)?;
        heap::name_sites(finding, late.grown_sites(&middle), file!());
        Ok(late)
    }

    /// Beside the test's executable, which is within `target` however the workspace is laid out.
    fn write(&self, profile: &Profile) -> io::Result<PathBuf> {
        let name = self.name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let path = env::current_exe()?.with_file_name(format!("dhat-{name}.json"));
        fs::write(&path, profile.json()).map(|()| path)
    }
}

impl HeapChecked {
    /// Fails a test with the report's text, unless the verdict is clean.
    #[track_caller]
    pub fn assert_clean(&self) {
        self.report.assert_clean();
    }

    /// The figures, for `insta::assert_snapshot!`. It asserts first, so no snapshot can bless a leak.
    #[track_caller]
    pub fn snapshot(&self) -> &str {
        self.assert_clean();
        &self.figures
    }
}
