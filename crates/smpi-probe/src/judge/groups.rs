//! Sums one rank's tallies by the user's line, so that neither a library's inner paths nor recursion split a cause.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smpi_report::growth::Series;
use smpi_report::{Advice, Cause, Check, Finding, Frame, Identity, Kind, Place};

use super::rules::Verdict;
use crate::layout::{Asked, BYTES_SHIFT, Checked, Climb, Counted, Tally};
use crate::record::{Record, is_programs_block, kind_of};
use crate::stacks::{Callee, Resolver, SourceTexts, Stack, View, is_fortran};

/// See [`Groups::excuse_strays`].
const MOST_STRAY_BYTES: u64 = 64;

/// The objects of one kind that one call of the user's code has made on one rank.
pub(super) struct Group<'a> {
    pub(super) counted: Counted,
    pub(super) kind: Kind,
    pub(super) call: String,
    /// That of the tally with the most lost objects, or else of the first.
    pub(super) stack: Rc<Stack>,
    /// The function that gave out the objects.
    maker: &'a str,
    /// Whether a library made them, for the user's line or on its own.
    pub(super) is_through_library: bool,
    /// Whether it rose while the user's line was in the library all the time, as a solver's basis does.
    pub(super) is_within_one_call: bool,
    pub(super) live: u64,
    pub(super) bytes: u64,
    /// The lost roots, and what hangs on those of this same group.
    pub(super) lost: u64,
    lost_bytes: u64,
    /// In Fortran, if the source tells.
    pub(super) is_allocatable: Option<bool>,
    pub(super) local_at_finalize: u64,
    pub(super) lost_streams: u64,
    /// Objects and bytes that hang on the lost roots of other groups, by the index of each.
    pub(super) held: Vec<(usize, u64, u64)>,
    pub(super) peak: u64,
    pub(super) peak_bytes: u64,
    pub(super) freed_in_finalize: u64,
    /// That of the tally with the most rises, with the last use of any.
    pub(super) climb: Climb,
    pub(super) objects_over_steps: Series,
    pub(super) kibibytes_over_steps: Series,
    pub(super) checked: Checked,
    pub(super) confused_with: Option<u64>,
    /// The number of the tally whose block first led to a kept one of these.
    keeper: u64,
}

pub(super) struct Groups<'a> {
    pub(super) all: Vec<Group<'a>>,
    by_tally: FxHashMap<u64, usize>,
}

impl<'a> Groups<'a> {
    pub(super) fn of(view: &View<'a>, resolver: &mut Resolver, texts: &mut SourceTexts) -> Groups<'a> {
        let record = view.record;
        let mut groups = Groups { all: Vec::new(), by_tally: FxHashMap::default() };
        let mut indices = FxHashMap::<(Vec<Frame>, String, Counted, Kind), usize>::default();
        for (number, tally) in record.tallies.iter().filter(|(_, tally)| may_matter(tally, record)) {
            if let (Some(is_libc_released), Counted::Blocks) = (record.first_version, tally.counted) {
                let (layers, entry) = resolver.layers(view, tally.stack);
                if !is_programs_block(&layers, &entry, is_libc_released) {
                    continue;
                }
            }
            let group = Group::new(tally, record, resolver.resolve(view, tally.stack));
            let key = (group.stack.frames.clone(), group.call.clone(), group.counted, group.kind);
            let index = *indices.entry(key).or_insert(groups.all.len());
            match groups.all.get_mut(index) {
                Some(known) => known.absorb(group),
                None => groups.all.push(group),
            }
            groups.by_tally.insert(*number, index);
        }
        for hold in &record.holds {
            let (Some(&root), Some(&held)) =
                (groups.by_tally.get(&hold.root), groups.by_tally.get(&hold.held))
            else {
                continue;
            };
            let group = &mut groups.all[held];
            if root == held {
                group.lost = group.lost.saturating_add(hold.objects);
                group.lost_bytes = group.lost_bytes.saturating_add(hold.bytes);
            } else {
                group.held.push((root, hold.objects, hold.bytes));
            }
        }
        groups.excuse_strays();
        for group in groups.all.iter_mut().filter(|group| group.is_heap() || group.kind == Kind::Request) {
            if group.is_through_library && group.stack.has_own_code && group.climb.rises > 1 {
                let Climb { last_rise, rises, .. } = group.climb;
                let mut stepping = record.stepping_between(last_rise.saturating_sub(rises), last_rise);
                group.is_within_one_call =
                    stepping.all(|it| resolver.resolve(view, it).frames == group.stack.frames);
            }
            if group.is_heap() && group.lost > 0 && !group.is_through_library {
                group.is_allocatable = texts.is_allocatable(&group.stack.place());
            }
        }
        groups
    }

    /// A library that shuts down around leaked objects may drop a small block of its own, which is no second mistake.
    fn excuse_strays(&mut self) {
        let is_lost = |group: &Group<'_>| {
            group.is_through_library && group.counted == Counted::Blocks && group.lost > 0
        };
        let is_stray =
            |group: &Group<'_>| is_lost(group) && group.lost <= 2 && group.lost_bytes <= MOST_STRAY_BYTES;
        if self.all.iter().any(|group| is_lost(group) && !is_stray(group)) {
            self.all.iter_mut().filter(|group| is_stray(group)).for_each(|group| group.lost = 0);
        }
    }

    /// The group whose kept blocks lead to those of this one, if both have the same verdict and so are one cause.
    pub(super) fn root_of(&self, index: usize, verdicts: &[Option<Verdict>]) -> Option<usize> {
        let cause = |index: usize| verdicts[index].as_ref().map(|verdict| (verdict.cause, verdict.severity));
        let own = cause(index).filter(|(cause, _)| matches!(cause, Cause::PilingUp | Cause::Kept))?;
        let keeper = |&index: &usize| {
            self.by_tally.get(&self.all[index].keeper).copied().filter(|&keeper| keeper != index)
        };
        let (mut path, mut root) = (vec![index], None);
        while let Some(next) = path.last().and_then(keeper) {
            // Groups that lead to each other have no root.
            if path.contains(&next) {
                return None;
            }
            // What a pile keeps is part of it, even if that does not pile up itself.
            if cause(next)
                .is_some_and(|other| other == own || other.0 == Cause::PilingUp && own.0 == Cause::Kept)
            {
                root = Some(next);
            }
            path.push(next);
        }
        root
    }
}

/// Most tallies are of objects that came and went.
fn may_matter(tally: &Tally, record: &Record) -> bool {
    // Scratch that comes and goes within a step has no peak that a longer run could raise.
    let is_sampled = record.is_asked(Asked::Peaks) && (tally.objects.series != 0 || tally.climb.fills == 1);
    let is_live = tally.objects.value > tally.fate.systems || tally.checked.objects > 0;
    matches!(tally.counted, Counted::Blocks | Counted::Regrown | Counted::Handles | Counted::Regions)
        && (is_live || tally.climb.rises > 1 || is_sampled)
}

impl<'a> Group<'a> {
    pub(super) fn new(tally: &Tally, record: &'a Record, stack: Rc<Stack>) -> Group<'a> {
        let (maker, is_block) = (
            record.text(tally.call),
            matches!(tally.counted, Counted::Blocks | Counted::Regrown | Counted::Sites),
        );
        let call = match &stack.callee {
            Callee::Library(function) => function,
            Callee::Libc(function) if is_block => function,
            Callee::New if is_block => "new",
            _ if is_block && is_fortran(&stack.place().file) => "allocate",
            _ => maker,
        };
        Group {
            counted: tally.counted,
            kind: kind_of(tally),
            // A profiling tool's function has the name of the one that it passes the call to.
            is_through_library: !stack.has_own_code
                || matches!(stack.callee, Callee::Library(_)) && call != maker && !stack.is_in_own_library,
            call: call.to_owned(),
            maker,
            is_within_one_call: false,
            is_allocatable: None,
            lost_bytes: tally.fate.lost_bytes,
            live: tally.objects.value.saturating_sub(tally.fate.systems),
            bytes: tally.bytes.value.saturating_sub(tally.fate.systems_bytes),
            lost: tally.fate.lost,
            local_at_finalize: tally.fate.local_at_finalize,
            lost_streams: tally.fate.streams,
            held: Vec::new(),
            peak: tally.climb.peak,
            peak_bytes: tally.climb.peak_bytes,
            freed_in_finalize: tally.freed_in_finalize,
            climb: tally.climb,
            objects_over_steps: record.series(tally.objects, 0, record.header.steps),
            kibibytes_over_steps: record.series(tally.bytes, BYTES_SHIFT, record.header.steps),
            checked: tally.checked,
            confused_with: Some(tally.confused_with).filter(|&stack| stack != 0),
            keeper: tally.fate.keeper,
            stack,
        }
    }

    fn absorb(&mut self, other: Group<'a>) {
        if other.lost > self.lost {
            self.stack = other.stack;
        }
        let last_use = self.climb.last_use.max(other.climb.last_use);
        if other.climb.rises > self.climb.rises {
            (self.climb, self.keeper) = (other.climb, other.keeper);
        }
        self.climb.last_use = last_use;
        for (sum, part) in [
            (&mut self.live, other.live),
            (&mut self.bytes, other.bytes),
            (&mut self.lost, other.lost),
            (&mut self.lost_bytes, other.lost_bytes),
            (&mut self.local_at_finalize, other.local_at_finalize),
            (&mut self.lost_streams, other.lost_streams),
            (&mut self.peak, other.peak),
            (&mut self.peak_bytes, other.peak_bytes),
            (&mut self.freed_in_finalize, other.freed_in_finalize),
            (&mut self.checked.objects, other.checked.objects),
            (&mut self.checked.bytes, other.checked.bytes),
        ] {
            *sum = sum.saturating_add(part);
        }
        self.checked.stack = self.checked.stack.max(other.checked.stack);
        self.confused_with = self.confused_with.or(other.confused_with);
        self.objects_over_steps.add(&other.objects_over_steps);
        self.kibibytes_over_steps.add(&other.kibibytes_over_steps);
    }

    pub(super) fn is_heap(&self) -> bool {
        matches!(self.counted, Counted::Blocks | Counted::Regrown)
    }

    /// The live objects and bytes that hang on no other group's root.
    pub(super) fn on_its_own(&self) -> (u64, u64) {
        let without = |(live, bytes): (u64, u64), held: &(usize, u64, u64)| {
            (live.saturating_sub(held.1), bytes.saturating_sub(held.2))
        };
        self.held.iter().fold((self.live, self.bytes), without)
    }

    pub(super) fn identity(&self, check: Check, resolver: &Resolver) -> Identity {
        self.located(check, resolver).identity()
    }

    /// A finding at its line and on its rank, with nothing counted yet.
    pub(super) fn finding(&self, check: Check, record: &Record, resolver: &Resolver) -> Finding {
        let mut finding = self.located(check, resolver);
        (finding.ranks, finding.most_live) = (vec![record.rank()], self.peak);
        finding
    }

    /// How to give such an object back, where its kind does not tell.
    pub(super) fn advice(&self) -> Option<Advice> {
        let function = smpi_calls::functions().iter().find(|function| function.name == self.maker);
        match (self.counted, self.kind, &self.stack.callee) {
            (.., Callee::Library(function)) if self.is_through_library => {
                Some(Advice::Destroy(function.clone()))
            }
            (Counted::Regions, ..) => Some(Advice::Detach),
            (Counted::Handles, Kind::Memory, _) => Some(Advice::FreeMem),
            (Counted::Handles, Kind::Message, _) => Some(Advice::ReceiveMatched),
            (Counted::Handles, ..) => {
                function.is_some_and(|it| it.is_persistent).then_some(Advice::FreeRequest)
            }
            (.., Callee::Libc(function)) => Some(Advice::Release(function.clone())),
            (.., Callee::New) => Some(Advice::Delete),
            _ => is_fortran(&self.stack.place().file).then_some(Advice::Deallocate),
        }
    }

    fn located(&self, check: Check, resolver: &Resolver) -> Finding {
        let mut finding = Finding::new(check, self.kind, Place::default(), "");
        finding.call.clone_from(&self.call);
        resolver.attach(&self.stack, &mut finding);
        finding
    }
}
