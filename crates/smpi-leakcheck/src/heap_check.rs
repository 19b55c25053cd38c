//! The `heap` and `growth` checks for any Rust closure, with no MPI involved.

use std::hint::black_box;
use std::path::PathBuf;
use std::{env, fs, io};

use smpi_alloc::{Gauge, HeapUse, NotInstalled, Profile, ProfileError};
use smpi_core::{Failure, Finding, Label, Note, Place};

use crate::growth::{self, LEAST_STEPS_FOR_BYTES, Sample};
use crate::scenario::MANY_STEPS;
use crate::{Report, heap};

/// Checks that a closure gives back all that it allocates, and does not hold more with every call.
///
/// All steps run once unmeasured, as a static that is built on first use is no leak. Only the calling thread is
/// measured. After a finding they run again under dhat, to name the allocating line.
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
        HeapCheck { name: name.into(), steps: MANY_STEPS }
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
        let mut work = |steps: usize, after_step: &mut dyn FnMut()| {
            let mut state = build();
            for number in 0..steps {
                drop(black_box(step(black_box(&mut state), number)));
                after_step();
            }
            state
        };
        self.judge(&mut work).unwrap_or_else(|error| {
            let report = Report::new(Vec::new(), Some(Failure::new(0, Place::default(), error.to_string())));
            HeapChecked { report, profile: None, figures: String::new() }
        })
    }

    fn judge<S>(
        &self,
        work: &mut impl FnMut(usize, &mut dyn FnMut()) -> S,
    ) -> Result<HeapChecked, NotInstalled> {
        let steps = self.steps;
        drop(work(steps, &mut || {}));
        let mut samples = Vec::with_capacity(steps);
        let gauge = Gauge::start()?;
        let mut sample = || samples.push(Sample { objects: 0, heap_bytes: gauge.net_bytes() });
        let ((), HeapUse { net_bytes, peak_bytes, allocations, .. }) =
            smpi_alloc::measure(|| drop(work(steps, &mut sample)))?;
        let held = samples[steps - 1].heap_bytes;
        let figures = format!(
            "steps        {steps}\nallocations  {allocations}\npeak bytes   {peak_bytes}\nheld bytes   {held}\n"
        );

        let (mut finding, profile) = if net_bytes != 0 {
            let profile = smpi_alloc::profile(|| drop(work(steps, &mut || {})));
            let mut finding = heap::finding_from(net_bytes, &profile);
            finding.message += &format!(" in {steps} steps");
            (finding, profile)
        } else if let Some(mut finding) = growth::of_bytes(&samples) {
            let profile = profile_growth(&mut finding, steps, |steps| work(steps, &mut || {}));
            (finding, profile)
        } else {
            return Ok(HeapChecked { report: Report::new(Vec::new(), None), profile: None, figures });
        };
        let written = profile.ok().map(|profile| self.write(&profile));
        finding.notes.extend(written.as_ref().map(|written| match written {
            Ok(path) => Note::new(Label::Profile, None, path.display().to_string()),
            Err(error) => Note::new(Label::Profile, None, format!("cannot write it: {error}")),
        }));
        Ok(HeapChecked {
            report: Report::new(vec![finding], None),
            profile: written.and_then(Result::ok),
            figures,
        })
    }

    /// Beside the test's executable, which is within `target` however the workspace is laid out.
    fn write(&self, profile: &Profile) -> io::Result<PathBuf> {
        let name = self.name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let path = env::current_exe()?.with_file_name(format!("dhat-{name}.json"));
        fs::write(&path, profile.json()).map(|()| path)
    }
}

/// Points `finding` at the lines that hold more after all steps than after half, and returns the longer profile.
fn profile_growth<S>(
    finding: &mut Finding,
    steps: usize,
    mut work: impl FnMut(usize) -> S,
) -> Result<Profile, ProfileError> {
    let mut while_held = |steps| {
        let mut state = None;
        smpi_alloc::profile(|| state = Some(work(steps)))
    };
    let (middle, late) = (while_held(steps / 2)?, while_held(steps)?);
    heap::name_sites(finding, late.grown_sites(&middle));
    Ok(late)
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
