//! From a name to a running algorithm: the run's choices, aliases, selectors, and fallbacks with their notes.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashSet;

use super::automatic::{self, Decisions};
use super::registry::{Arguments, Body};
use super::requirements::Requirement;
use crate::collective::toolkit::memos::Memos;
use crate::collective::{Algorithm, AlgorithmFuture, Collective, CollectiveCall};
use crate::{SettingError, Settings};

/// What the collectives keep for one run.
pub(crate) struct Collectives {
    /// By collective.
    pub(crate) choices: Vec<Algorithm>,
    pub(crate) memos: RefCell<Memos>,
    pub(crate) decisions: RefCell<Decisions>,
    pub(crate) has_fallen_back: Cell<bool>,
    /// The fallbacks that the notes have, so that a repeated one formats nothing.
    noted: RefCell<FxHashSet<(Collective, &'static str, Requirement)>>,
}

impl Collectives {
    /// `given` outranks the setting for its collective, which outranks the selector.
    pub(crate) fn new(settings: &Settings, given: &[Algorithm]) -> Result<Collectives, SettingError> {
        let choose = |&collective: &Collective| {
            let named = settings.algorithms.iter().rfind(|(name, _)| name == collective.name());
            let name = named.map(|(_, algorithm)| algorithm).or(settings.selector.as_ref());
            let configured = collective.algorithm(name.map_or("default", String::as_str))?;
            Ok(*given.iter().rfind(|algorithm| algorithm.collective() == collective).unwrap_or(&configured))
        };
        Ok(Collectives {
            choices: Collective::ALL.iter().map(choose).collect::<Result<_, _>>()?,
            memos: RefCell::default(),
            decisions: RefCell::default(),
            has_fallen_back: Cell::new(false),
            noted: RefCell::default(),
        })
    }
}

impl CollectiveCall<'_> {
    pub(crate) fn start_configured(&self, arguments: Arguments) -> AlgorithmFuture<'_> {
        let collective = arguments.collective();
        let configured = &self.process().collectives::<Collectives>().choices[collective as usize];
        let algorithm = match self.chosen {
            Some(chosen) if chosen.collective() == collective => chosen,
            Some(_) => automatic::within_a_choice(configured),
            None => configured,
        };
        self.start(algorithm, arguments)
    }

    pub(crate) fn start_named(&self, name: &str, arguments: Arguments) -> AlgorithmFuture<'_> {
        self.start(arguments.collective().entry(name), arguments)
    }

    fn start<'c>(&'c self, algorithm: &'c Algorithm, arguments: Arguments) -> AlgorithmFuture<'c> {
        let is_node_aware = match algorithm.body {
            Body::Selector(selector) => selector.is_node_aware(self, &arguments),
            _ => algorithm.is_node_aware,
        };
        if self.size() == 1 && algorithm.collective() == Collective::Bcast {
            return nothing();
        }
        if !is_node_aware || self.placement().is_some() {
            return self.start_or_fall_back(algorithm, arguments);
        }
        Box::pin(async move {
            self.hosts().await;
            self.start_or_fall_back(algorithm, arguments).await;
        })
    }

    fn start_or_fall_back(&self, algorithm: &Algorithm, arguments: Arguments) -> AlgorithmFuture<'_> {
        let unmet = algorithm.needs.iter().find(|(requirement, _)| !requirement.is_met(self, &arguments));
        if let Some(&(requirement, fallback)) = unmet {
            self.note_fallback(algorithm, requirement, fallback);
            return self.start_named(fallback, arguments);
        }
        match algorithm.body {
            Body::Function(function) => function.start(self, arguments),
            Body::Alias(original) => self.start_named(original, arguments),
            Body::Selector(selector) => selector.start(self, arguments),
            Body::Automatic => Box::pin(automatic::run(self, arguments)),
        }
    }

    fn note_fallback(&self, algorithm: &Algorithm, requirement: Requirement, fallback: &str) {
        let run = self.process().collectives::<Collectives>();
        let key = (algorithm.collective(), algorithm.name(), requirement);
        if !self.is_for_remainder && run.noted.borrow_mut().insert(key) {
            run.has_fallen_back.set(true);
            let note =
                format!("{algorithm:?} fell back to {fallback}, because it needs {}", requirement.text());
            let mut world = self.process().state();
            // Whoever checks a C program and has chosen no algorithm has no use for it.
            let is_unasked = world.settings.algorithms.is_empty() && world.settings.selector.is_none();
            if !(is_unasked && matches!(world.ledger.origin.site, crate::ledger::Site::Native { .. })) {
                world.notes.insert(note);
            }
        }
    }
}

/// An algorithm that has nothing to do.
pub(crate) fn nothing<'a>() -> AlgorithmFuture<'a> {
    Box::pin(async {})
}
