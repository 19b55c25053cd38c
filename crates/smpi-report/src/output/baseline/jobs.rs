//! Which of today's jobs are which of the baseline's.
//!
//! A job is its program, rank count, test and arguments. A word that only one report has, such as the name of a
//! temporary file, stands for any other such word. Jobs that are then equal form a class.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use crate::Job;
use crate::finding::file_name;

/// The classes of the jobs of two reports. Side 0 is the baseline, and side 1 today's.
pub(super) struct Classes<'a> {
    by_job: [BTreeMap<Name<'a>, usize>; 2],
    /// For each class, how many of its jobs ran to their end on each side.
    runs: Vec<[usize; 2]>,
    /// The class of findings without a job, on each side.
    unnamed: [usize; 2],
}

type Name<'a> = (Option<&'a str>, &'a str, u32);

impl<'a> Classes<'a> {
    pub(super) fn new(old: &'a [Job], new: &'a [Job]) -> Classes<'a> {
        let words = |job: &'a Job| iter::once(job.test.as_deref().unwrap_or("")).chain(portable_words(job));
        let [old_words, new_words] = [old, new].map(|jobs| BTreeSet::from_iter(jobs.iter().flat_map(words)));
        let shared = |word: &'a str| {
            (!word.is_empty() && old_words.contains(word) && new_words.contains(word)).then_some(word)
        };
        // A report without jobs is of one run, which is the other report's if that has only one.
        let is_one_run = old.len() + new.len() <= 1;
        let (mut numbers, mut runs) = (BTreeMap::new(), Vec::<[usize; 2]>::new());
        let mut count = |side: usize, job: Option<&'a Job>, has_ended: bool| {
            let key = job
                .filter(|_| !is_one_run)
                .map(|job| (portable_words(job).next(), job.ranks, Vec::from_iter(words(job).map(shared))));
            let class = *numbers.entry(key).or_insert(runs.len());
            runs.resize(numbers.len(), [0; 2]);
            runs[class][side] += usize::from(has_ended);
            class
        };
        let by_job = [(0, old), (1, new)].map(|(side, jobs)| {
            jobs.iter().map(|job| (name(job), count(side, Some(job), job.failure.is_none()))).collect()
        });
        let unnamed = [(0, old), (1, new)].map(|(side, jobs)| count(side, None, jobs.is_empty()));
        Classes { by_job, runs, unnamed }
    }

    pub(super) fn of(&self, side: usize, job: Option<&Job>) -> usize {
        job.and_then(|job| self.by_job[side].get(&name(job)).copied()).unwrap_or(self.unnamed[side])
    }

    /// Whether the baseline has a job of `class` for each of today's.
    pub(super) fn can_pair(&self, class: usize) -> bool {
        let [old, new] = self.runs[class];
        old > 0 && new <= old
    }

    /// How many jobs ran to their end for the baseline, and not today.
    pub(super) fn missing(&self) -> usize {
        self.runs.iter().map(|[old, new]| old.saturating_sub(*new)).sum()
    }
}

fn name(job: &Job) -> Name<'_> {
    (job.test.as_deref(), &job.command, job.ranks)
}

/// The words of a job's command, without the folders of the program and of absolute paths.
pub(super) fn portable_words(job: &Job) -> impl Iterator<Item = &str> {
    let mut rest = job.command.trim();
    // A space within quotes, as in a folder's name, ends no word.
    let words = iter::from_fn(move || {
        let mut quote = None;
        let end = rest.find(|c| {
            match quote {
                None if c == '\'' || c == '"' => quote = Some(c),
                Some(open) if c == open => quote = None,
                _ => {}
            }
            c == ' ' && quote.is_none()
        });
        let word;
        (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        rest = rest.trim_start();
        (!word.is_empty()).then_some(word)
    });
    let words = words.enumerate().map(|(position, word)| {
        let bare = word.trim_matches(['\'', '"']);
        if position == 0 || bare.starts_with('/') || bare.contains("=/") { file_name(bare) } else { word }
    });
    words.flat_map(str::split_whitespace)
}
