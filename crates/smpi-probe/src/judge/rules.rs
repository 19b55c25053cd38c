//! What one group of objects is: a leak, growth, a remark or nothing.

use smpi_report::growth::{Rise, Rule};
use smpi_report::{Cause, Check, Finding, Kind, Label, Note, counted, noun};

use super::groups::Group;
use crate::layout::{Asked, BYTES_SHIFT, Climb, Counted, Layer, Phase, Unchecked};
use crate::record::Record;
use crate::stacks::is_fortran;

/// Heap that gains less on a rank, and is freed, is only a remark.
pub(super) const LEAST_GROWTH_KIBIBYTES: u64 = 1024;
/// A smaller batch of posts is only a remark.
const LARGEST_HARMLESS_BATCH: u64 = 255;
/// How long a phase may follow the loop of a rise, as a share of the rise. Handles that the phase uses were set up for
/// it, and so may memory have been, whose uses cannot be seen.
const EPILOGUE_AFTER_IDLE_HANDLES: f64 = 2.0;
const EPILOGUE_AFTER_MEMORY: f64 = 0.5;
/// Each communicator, window and file takes one of these.
const MPICH_CONTEXT_IDS: u64 = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Severity {
    Finding,
    Remark,
}

pub(super) struct Verdict {
    pub(super) severity: Severity,
    pub(super) check: Check,
    pub(super) cause: Cause,
    rises: Rises,
}

/// How a group's objects and kibibytes rose, if they did.
#[derive(Clone, Copy, Default)]
struct Rises {
    objects: Option<Rise>,
    kibibytes: Option<Rise>,
}

/// One for each group. The rise of regrown blocks counts only if no stack's own shows it.
pub(super) fn verdicts(groups: &[Group<'_>], record: &Record) -> Vec<Option<Verdict>> {
    let mut verdicts = Vec::from_iter(groups.iter().map(|group| verdict(group, record)));
    let shows_rise = |(group, verdict): (&Group<'_>, &Option<Verdict>)| {
        group.counted == Counted::Blocks
            && verdict.as_ref().is_some_and(|it| it.severity == Severity::Finding && it.rises.is_large())
    };
    let is_shown = groups.iter().zip(&verdicts).any(shows_rise);
    for (_, verdict) in
        groups.iter().zip(&mut verdicts).filter(|(group, _)| group.counted == Counted::Regrown)
    {
        verdict.take_if(|it| is_shown || it.severity == Severity::Remark);
    }
    verdicts
}

fn verdict(group: &Group<'_>, record: &Record) -> Option<Verdict> {
    let rises = rises(group, record);
    let leak = |severity, cause| Verdict { severity, check: Check::Leak, cause, rises };
    let growth = || growth(group, record, rises);
    let header = &record.header;
    let has_doubt = record.is_unchecked(Unchecked::Thread);
    let is_scanned = header.is_scanned != 0 && header.phase != Phase::Running && !has_doubt;

    if group.lost == 0 && !group.held.is_empty() {
        return None;
    }
    match group.counted {
        // A region ends with its window, whose leak is the cause.
        _ if group.live == 0 || matches!(group.counted, Counted::Regions | Counted::Regrown) => growth(),
        Counted::Handles if header.phase < Phase::Finalizing => {
            let severity = if group.is_through_library { Severity::Remark } else { Severity::Finding };
            growth().or(Some(leak(severity, Cause::StillLive)))
        }
        Counted::Handles if !group.is_through_library => Some(leak(Severity::Finding, Cause::NeverFreed)),
        // An interpreter leaves most of its heap behind, and so do its extensions.
        Counted::Blocks if is_interpreted(group, record) => {
            growth().filter(|it| it.severity == Severity::Finding)
        }
        Counted::Blocks if header.phase != Phase::Finalized && !is_scanned => growth(),
        // Libraries that are loaded with the MPI start up before the program does.
        _ if !group.stack.has_own_code && group.stack.is_loading => None,
        // libc still has a stream, and closes it at exit. That is a habit for a log, and a leak if it is repeated.
        Counted::Blocks if is_scanned && (group.lost_streams, group.peak) == (1, 1) => {
            let severity = if record.is_asked(Asked::Fault) { Severity::Finding } else { Severity::Remark };
            Some(leak(severity, Cause::LeftOpen))
        }
        Counted::Blocks if is_scanned && group.lost > 0 && !is_kept_by_fortran(group) => {
            Some(leak(Severity::Finding, Cause::Lost))
        }
        _ => match pile(group, record, rises).filter(|pile| pile.is_mostly_left(group)) {
            Some(rises) => Some(Verdict { rises, ..leak(Severity::Finding, Cause::PilingUp) }),
            None => {
                let is_known_kept =
                    group.stack.has_own_code && (is_scanned || group.counted == Counted::Handles);
                growth().or(is_known_kept.then(|| leak(Severity::Remark, Cause::Kept)))
            }
        },
    }
}

fn growth(group: &Group<'_>, record: &Record, rises: Rises) -> Option<Verdict> {
    let verdict = |is_finding, cause, rises| {
        let severity = if is_finding { Severity::Finding } else { Severity::Remark };
        Some(Verdict { severity, check: Check::Growth, cause, rises })
    };
    let Climb { is_one_batch, fills, rises: steps, peak, .. } = group.climb;
    let is_batch = is_one_batch != 0 && fills == 1 && steps >= Rule::GROWTH.fewest_steps;
    if is_batch && group.kind == Kind::Request {
        // The root of a gather by wildcard receives has one for each rank.
        return verdict(peak > LARGEST_HARMLESS_BATCH.max(record.header.size), Cause::OneBatch, rises);
    }
    let is_long = !is_batch || steps > LARGEST_HARMLESS_BATCH;
    if group.is_heap() {
        let is_large = rises.is_large() || record.first_version.is_some();
        let is_seen = rises.objects.or(rises.kibibytes).is_some() && (is_large || group.stack.has_own_code);
        return verdict(is_long && is_large && !group.is_within_one_call, Cause::Rising, rises)
            .filter(|_| is_seen);
    }
    if group.is_through_library && group.freed_in_finalize > group.peak / 2 {
        return verdict(true, Cause::FreedByCleanUp, pile(group, record, rises)?);
    }
    // A solver sets up persistent requests for each neighbour on each of its levels.
    let is_set_up = group.is_within_one_call && group.kind == Kind::Request && peak <= LARGEST_HARMLESS_BATCH;
    verdict(is_long && !is_set_up, Cause::Rising, rises).filter(|_| rises.objects.is_some())
}

/// For objects that the program never frees, a shorter rise will do, if it lasts to the end.
fn pile(group: &Group<'_>, record: &Record, growth: Rises) -> Option<Rises> {
    let is_frequent = group.climb.rises >= Rule::PILE.fewest_steps;
    let objects = growth
        .objects
        .or_else(|| with_epilogue(Rule::PILE, group, record).rise(&group.objects_over_steps))
        .filter(|_| is_frequent);
    let rises = Rises { objects, ..growth };
    (!is_one_for_each_peer(group, record) && (objects.is_some() || rises.is_large())).then_some(rises)
}

fn rises(group: &Group<'_>, record: &Record) -> Rises {
    // In a ring, all that a rank gets comes from one neighbour.
    let is_one_for_each_rank = group.climb.rises.abs_diff(record.header.size) <= 1 && group.live == 0;
    if is_one_for_each_peer(group, record) || is_one_for_each_rank {
        return Rises::default();
    }
    let mut rule = with_epilogue(Rule::GROWTH, group, record);
    let objects = rule.rise(&group.objects_over_steps);
    // A buffer that is made anew for each of a few sizes, as in a benchmark, adds up to nothing.
    let is_size_sweep = group.climb.fills > 2 && group.climb.rises < rule.fewest_steps;
    rule.may_double = true;
    Rises { objects, kibibytes: rule.rise(&group.kibibytes_over_steps).filter(|_| !is_size_sweep) }
}

/// Lets another phase follow the loop in which the group rose.
fn with_epilogue(mut rule: Rule, group: &Group<'_>, record: &Record) -> Rule {
    let loop_end = record.stack(group.climb.step_stack).last_step;
    rule.loop_end = Some(loop_end);
    // The last round of the loop goes on for some steps after this one.
    let last_round = record.header.steps.min(loop_end) / group.climb.rises.max(1);
    rule.longest_epilogue = match group.counted {
        _ if group.is_heap() => EPILOGUE_AFTER_MEMORY,
        _ if group.climb.last_use > loop_end.saturating_add(last_round) => 0.0,
        _ => EPILOGUE_AFTER_IDLE_HANDLES,
    };
    rule
}

/// Whether the count rose as the rank went from one peer to the next, so that the number of ranks bounds it.
fn is_one_for_each_peer(group: &Group<'_>, record: &Record) -> bool {
    let Climb { peer_changes, rises, .. } = group.climb;
    (3..=record.header.size).contains(&peer_changes) && rises / 4 <= peer_changes
}

fn is_interpreted(group: &Group<'_>, record: &Record) -> bool {
    let is_script =
        |path: &str| record.modules.iter().any(|it| it.layer == Layer::Script && it.path.as_os_str() == path);
    let is_users_library =
        !group.is_through_library && group.stack.frames.first().is_some_and(|it| !is_script(&it.module));
    !is_users_library && record.modules.iter().any(|module| module.layer == Layer::Interpreter)
}

/// The language keeps a main program's allocatables to the end, but the compiler need keep no pointer to them.
fn is_kept_by_fortran(group: &Group<'_>) -> bool {
    let frames = &group.stack.frames;
    let is_fortran_program = frames.last().is_some_and(|main| is_fortran(&main.place.file));
    // C's `main` calls the main program.
    let is_in_main = frames.len() <= 2 && !group.is_through_library;
    let is_still_held = group.peak == 1 && group.local_at_finalize == group.lost;
    match group.is_allocatable {
        Some(is_allocatable) => is_allocatable || is_still_held,
        None => is_fortran_program && (is_still_held || is_in_main && group.peak == 1),
    }
}

impl Rises {
    fn is_large(&self) -> bool {
        self.kibibytes.is_some_and(|rise| rise.gain >= LEAST_GROWTH_KIBIBYTES)
    }

    /// A pile of which only a few are left has been freed.
    fn is_mostly_left(&self, group: &Group<'_>) -> bool {
        match self.objects {
            Some(rise) => group.live > rise.peak / 2,
            None => self.kibibytes.is_some_and(|rise| group.bytes >> BYTES_SHIFT > rise.peak / 2),
        }
    }
}

impl Verdict {
    /// Fills in what `finding` says and counts.
    pub(super) fn describe(&self, group: &Group<'_>, finding: &mut Finding) {
        let Rises { objects, kibibytes } = self.rises;
        (finding.count, finding.bytes) = group.on_its_own();
        finding.cause = self.cause;
        finding.message = self.message(group);
        finding.history = match (objects, kibibytes) {
            (None, Some(_)) => {
                group.kibibytes_over_steps.history().map(|history| history.in_bytes(1 << BYTES_SHIFT))
            }
            _ => group.objects_over_steps.history(),
        };
        if self.check == Check::Growth {
            finding.count = objects.map_or(group.peak, |rise| rise.peak);
        }
        if self.check == Check::Leak
            || self.cause == Cause::FreedByCleanUp
            || group.counted == Counted::Regions
        {
            finding.notes.extend(group.advice().map(Note::from));
        }
        let rise = objects.or_else(|| Rule::PILE.rise(&group.objects_over_steps));
        if let Some(Rise { gain, steps, .. }) =
            rise.filter(|_| matches!(group.kind, Kind::Comm | Kind::Win | Kind::File))
            && group.counted == Counted::Handles
        {
            let steps = MPICH_CONTEXT_IDS.saturating_mul(steps) / gain.max(1);
            let text = format!(
                "at this rate, MPICH's {MPICH_CONTEXT_IDS} communicators are used up after about {steps} steps"
            );
            finding.notes.push(Note::new(Label::Limit, None, text));
        }
    }

    fn message(&self, group: &Group<'_>) -> String {
        let rising = |what: String, peak: String, steps| {
            format!("{what} keep rising, to {peak} on a rank over {steps} steps")
        };
        let live = || format!("live {} objects", group.kind);
        match (self.cause, self.rises.objects, self.rises.kibibytes) {
            (Cause::NeverFreed, ..) if group.kind == Kind::Message => "never received".to_owned(),
            (Cause::NeverFreed | Cause::Lost, ..) => "never freed".to_owned(),
            (Cause::PilingUp, ..) => "never freed and still piling up".to_owned(),
            (Cause::LeftOpen, ..) => "of a stream that is never closed".to_owned(),
            (Cause::StillLive, ..) => "still live when last seen".to_owned(),
            (Cause::Kept, ..) if group.counted == Counted::Handles => {
                "made once by a library and never freed".to_owned()
            }
            (Cause::Kept, ..) => "kept to the end and never freed".to_owned(),
            (Cause::OneBatch, ..) => format!(
                "{} are posted on a rank before any is completed",
                counted(group.peak as usize, "request")
            ),
            (Cause::FreedByCleanUp, ..) => {
                format!(
                    "{} pile up on a rank until MPI_Finalize frees them",
                    counted(group.peak as usize, noun(group.kind))
                )
            }
            (_, _, Some(rise)) if group.is_heap() => {
                rising("live bytes".to_owned(), format!("{} KiB", rise.peak), rise.steps)
            }
            (_, Some(rise), _) if group.counted == Counted::Regions => {
                rising("attached regions".to_owned(), rise.peak.to_string(), rise.steps)
            }
            (_, rise, _) => {
                rising(live(), rise.map_or(0, |it| it.peak).to_string(), rise.map_or(0, |it| it.steps))
            }
        }
    }
}
