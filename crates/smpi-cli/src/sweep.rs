//! Many runs of one program, and one report: over rank counts, schedules, run lengths and failing calls.
//!
//! Each run is a command under a watch of its own. On the simulator, that command is `smpi run`.

mod input;
mod plan;
mod runner;

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use smpi_report::{Failure, Finding, Lengths, Place, Report, Verdict, counted, file_name};

pub use self::plan::Subject;
use self::plan::{Plan, Twist};
use self::runner::{Done, Runner};
use crate::run::explore::Explored;

const MOST_RUNS: usize = 100_000;
/// For each plain run.
const MOST_FAULTS: usize = 2000;
/// A loop's second turn shows whether what the first one took is given back.
const MOST_TURNS: u64 = 2;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Sweeps")]
pub struct Sweep {
    /// Run twice, with NAME in the environment and {NAME} replaced in the arguments; what peaks higher is growth
    #[arg(long, value_name = "NAME=SHORT,LONG")]
    vary: Option<Lengths>,
    /// Run again with each MPI call or allocation of your code failing, and report what the error paths leak
    #[arg(long)]
    faults: bool,
    /// How many runs of a sweep, or ranks of one simulated run, compute at once [default: as the cores allow]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
}

impl Sweep {
    pub fn is_wanted(&self) -> bool {
        self.vary.is_some() || self.faults
    }

    /// Runs `subject` on each of `rank_counts`, where `None` leaves that to its command, and under each of `seeds`.
    pub fn run(
        &self,
        subject: Subject,
        rank_counts: &[Option<u32>],
        seeds: impl ExactSizeIterator<Item = u64>,
    ) -> Result<Report> {
        let lengths = if self.vary.is_some() { &[0, 1][..] } else { &[0] };
        let runs = (rank_counts.len() * lengths.len()).saturating_mul(seeds.len().saturating_add(1));
        ensure!(runs <= MOST_RUNS, "that would be {runs} runs, and a sweep makes at most {MOST_RUNS}");
        let seeds = Vec::from_iter(seeds);
        let mut runner = Runner::new(subject, self)?;
        let plans = rank_counts
            .iter()
            .flat_map(|&ranks| lengths.iter().map(move |&length| Plan::plain(ranks, length)));
        let mut plain = runner.run_plain(plans.collect())?;
        let mut notes = Vec::from_iter(excuse_rejected(&mut plain, lengths.len()));

        // Faults are tried in the long run only, which has all the calls of the short one.
        let twists = |done: &Done| {
            let mut twists = Vec::from_iter(seeds.iter().map(|&seed| Twist::Seed(seed)));
            if done.plan.length + 1 == lengths.len() && done.report.failure.is_none() {
                let fault = |(key, site, turn): (&String, &Finding, u64)| Twist::Fault {
                    key: key.clone(),
                    turn,
                    site: Box::new(site.clone()),
                };
                twists.extend(faults_of(done).take(MOST_FAULTS).map(fault));
            }
            if done.is_rejected { Vec::new() } else { twists }
        };
        let twists = Vec::from_iter(plain.iter().map(twists));
        let twisted = runner.run_twisted(&plain, twists)?;
        if let Some(lengths) = &self.vary {
            compare(lengths, &mut plain);
        }

        let (mut reports, mut faults, mut stopped) = (Vec::new(), 0, Vec::new());
        let is_single = plain.len() == 1 && !self.faults;
        for (mut done, twisted) in plain.into_iter().zip(twisted) {
            let left_out = faults_of(&done).count().saturating_sub(MOST_FAULTS);
            if left_out > 0 {
                done.report.leave_unchecked(format!("{left_out} failures beyond the first {MOST_FAULTS}"));
            }
            let mut explored = Explored::new(&done.report.findings);
            let mut others = Vec::new();
            for Done { plan, job, mut report, .. } in twisted {
                // Under `--vary`, only the two lengths say what is growth.
                report.findings.retain(|finding| self.vary.is_none() || !finding.is_only_rising());
                match plan.twist {
                    Some(Twist::Seed(seed)) => explored.add(seed, report.findings, report.failure),
                    Some(Twist::Fault { site, .. }) => {
                        faults += 1;
                        match report.after_fault(&site, &done.report) {
                            Some(report) => others.push(report.of_job(job)),
                            None => stopped.push(site.place),
                        }
                    }
                    None => {}
                }
            }
            let mut report = done.report;
            explored.finish(&mut report.findings, &mut report.failure);
            (report.verdict, report.samples) = (Verdict::of(&report.findings, report.failure.as_ref()), None);
            reports.push(if is_single { report } else { report.of_job(done.job) });
            reports.extend(others);
        }
        if self.faults {
            notes.push(note_on_faults(faults, stopped));
        }
        let mut report = Report::merge(reports);
        report.notes.extend(notes);
        if runner.finish() {
            report.failure = Some(Failure::new(0, Place::default(), "the sweep was interrupted"));
            report.verdict = Verdict::Failed;
        }
        Ok(report)
    }
}

/// The key, the site and the turn of each.
fn faults_of(done: &Done) -> impl Iterator<Item = (&String, &Finding, u64)> {
    let sites = move || done.report.samples.iter().flat_map(|samples| &samples.sites);
    let at_turn = move |turn| {
        let reached = sites().filter(move |(_, site)| site.count >= turn);
        reached.map(move |(key, site)| (key, site, turn))
    };
    (1..=MOST_TURNS).flat_map(at_turn)
}

fn compare(lengths: &Lengths, plain: &mut [Done]) {
    for [short, long] in plain.as_chunks_mut().0 {
        if !short.is_rejected && short.report.failure.is_none() && long.report.failure.is_none() {
            lengths.compare(&mut short.report, &mut long.report);
        }
    }
}

/// Clears the failures of the rank counts that the program refuses, unless it refuses all, and says which.
fn excuse_rejected(plain: &mut [Done], lengths: usize) -> Option<String> {
    let is_rejected = |done: &Done| {
        let good =
            plain.iter().filter(|it| it.plan.length == done.plan.length && it.report.failure.is_none());
        // Steps rise with the ranks, and one rank may need none.
        let nearest = good.min_by_key(|it| (it.job.ranks == 1, it.job.ranks.abs_diff(done.job.ranks)));
        done.report.is_rejected(nearest.map(|it| &it.report))
    };
    let rejected = plain.chunks(lengths).filter(|runs| runs.iter().all(is_rejected));
    let rejected = Vec::from_iter(rejected.filter_map(|runs| runs[0].plan.ranks));
    if rejected.is_empty() || rejected.len() * lengths == plain.len() {
        return None;
    }
    for done in plain.iter_mut().filter(|done| done.plan.ranks.is_some_and(|ranks| rejected.contains(&ranks)))
    {
        done.is_rejected = true;
        done.report.tolerate_failure();
    }
    let counts = Vec::from_iter(rejected.iter().map(u32::to_string));
    Some(format!("the program rejects these rank counts: {}", counts.join(", ")))
}

fn note_on_faults(faults: usize, mut stopped: Vec<Place>) -> String {
    const MOST_NAMED: usize = 8;
    let note = format!("{} injected", counted(faults, "failure"));
    let count = stopped.len();
    stopped.sort();
    stopped.dedup();
    let short = |place: &Place| format!("{}:{}", file_name(&place.file), place.line);
    let named = stopped.iter().filter(|place| place.line > 0).take(MOST_NAMED).map(short);
    let named = Vec::from_iter(named.chain((stopped.len() > MOST_NAMED).then(|| "...".to_owned())));
    match (count, &named[..]) {
        (0, _) => note,
        (_, []) => format!("{note}; after {count} the program aborted, crashed or hung"),
        _ => format!("{note}; after {count} the program aborted, crashed or hung ({})", named.join(", ")),
    }
}
