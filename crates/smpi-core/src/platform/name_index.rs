//! Finds a host by name without listing the names of a cluster.

use std::hash::Hasher;

use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;

use super::HostId;
use super::hosts::{HostTable, Names};
use crate::input::{quoted, suggestion};

/// Both maps are keyed by a hash that ignores letter case, so a hit is then compared as text.
pub(super) struct NameIndex<'a> {
    hosts: &'a HostTable,
    singles: FxHashMap<u64, Vec<(&'a str, HostId)>>,
    families: FxHashMap<u64, Vec<Family<'a>>>,
    /// The lengths of prefix and suffix that occur, which are the ways to cut a name around its number.
    cuts: Vec<(usize, usize)>,
}

/// The hosts of all clusters with one prefix and suffix.
struct Family<'a> {
    prefix: &'a str,
    suffix: &'a str,
    /// First number, last number and first host, sorted.
    ranges: Vec<(u32, u32, HostId)>,
}

impl<'a> NameIndex<'a> {
    pub fn new(hosts: &'a HostTable) -> Self {
        let mut index = NameIndex {
            hosts,
            singles: FxHashMap::default(),
            families: FxHashMap::default(),
            cuts: Vec::new(),
        };
        for (first, group) in hosts.groups() {
            match &group.names {
                Names::Single(name) => index.singles.entry(hash(&[name])).or_default().push((name, *first)),
                Names::Numbered { prefix, radical, suffix } => {
                    let ranges =
                        radical.ranges().iter().map(|range| (range.first, range.last, first + range.index));
                    let alike = index.families.entry(hash(&[prefix, suffix])).or_default();
                    match alike.iter_mut().find(|family| family.prefix == prefix && family.suffix == suffix) {
                        Some(family) => family.ranges.extend(ranges),
                        None => alike.push(Family { prefix, suffix, ranges: ranges.collect() }),
                    }
                    index.cuts.push((prefix.len(), suffix.len()));
                }
            }
        }
        index.families.values_mut().flatten().for_each(|family| family.ranges.sort_unstable());
        index.cuts.sort_unstable();
        index.cuts.dedup();
        index
    }

    /// The host of exactly this name, if there is just one.
    pub fn only_exact(&self, name: &str) -> Option<HostId> {
        let mut hosts = self.exact_matches(name);
        hosts.next().filter(|_| hosts.next().is_none())
    }

    /// The host of this name, or else the only one whose name differs just in letter case.
    pub fn resolve(&self, name: &str) -> Result<HostId, String> {
        let mut matches = self.matches(name);
        if matches.iter().any(|&(_, exact)| exact) {
            matches.retain(|&mut (_, exact)| exact);
        }
        match matches[..] {
            [(host, _)] => Ok(host),
            [] => Err(format!(
                "the platform has no host {}{}",
                quoted(name),
                suggestion(name, self.names_near(name))
            )),
            [(one, _), (other, _), ..] => {
                let (one, other) = (quoted(&self.hosts.name(one)), quoted(&self.hosts.name(other)));
                Err(format!("the host {} could be {one} or {other}", quoted(name)))
            }
        }
    }

    /// The later of two hosts with one name. Clusters that differ in prefix or suffix are compared only at
    /// the ends of their ranges; `resolve` reports a clash that this misses.
    pub fn duplicate(&self) -> Option<HostId> {
        let families = || self.families.values().flatten();
        let overlaps = families().flat_map(|family| family.ranges.windows(2)).filter_map(|pair| {
            let ((first, last, host), (next_first, _, next_host)) = (pair[0], pair[1]);
            (next_first <= last).then(|| next_host.max(host + (next_first - first)))
        });
        let singles = self.singles.values().flatten().map(|&(_, host)| host);
        let range_ends = families()
            .flat_map(|family| &family.ranges)
            .flat_map(|&(first, last, host)| [host, host + (last - first)]);
        let clashes = singles.chain(range_ends).filter_map(|host| {
            let namesake = self.exact_matches(&self.hosts.name(host)).find(|&other| other != host)?;
            Some(host.max(namesake))
        });
        overlaps.chain(clashes).next()
    }

    /// The names that the unknown `name` may be a slip for: a few of each cluster, and all the others.
    pub fn names_near(&self, name: &str) -> Vec<String> {
        let digit_runs = name.split(|character: char| !character.is_ascii_digit());
        let mut numbers: Vec<u32> = digit_runs.filter_map(|digits| digits.parse().ok()).take(4).collect();
        numbers.push(0);
        let mut candidates = Vec::new();
        for (_, group) in self.hosts.groups() {
            match &group.names {
                Names::Single(single) => candidates.push(single.clone()),
                Names::Numbered { prefix, radical, suffix } => {
                    candidates.extend(numbers.iter().filter_map(|&wanted| {
                        let nearest =
                            radical.ranges().iter().map(|range| wanted.clamp(range.first, range.last));
                        let number = nearest.min_by_key(|number| number.abs_diff(wanted))?;
                        Some(format!("{prefix}{number}{suffix}"))
                    }))
                }
            }
        }
        candidates
    }

    fn exact_matches(&self, name: &str) -> impl Iterator<Item = HostId> + use<> {
        self.matches(name).into_iter().filter_map(|(host, exact)| exact.then_some(host))
    }

    /// Each host of this name in any letter case, and whether the case matches too.
    fn matches(&self, name: &str) -> SmallVec<[(HostId, bool); 2]> {
        let mut matches = SmallVec::new();
        for &(single, host) in self.singles.get(&hash(&[name])).into_iter().flatten() {
            if single.eq_ignore_ascii_case(name) {
                matches.push((host, single == name));
            }
        }
        for (prefix, number, suffix) in self.cuts.iter().filter_map(|&lengths| cut(name, lengths)) {
            for family in self.families.get(&hash(&[prefix, suffix])).into_iter().flatten() {
                if family.prefix.eq_ignore_ascii_case(prefix)
                    && family.suffix.eq_ignore_ascii_case(suffix)
                    && let Some(host) = family.host(number)
                {
                    matches.push((host, family.prefix == prefix && family.suffix == suffix));
                }
            }
        }
        matches
    }
}

impl Family<'_> {
    fn host(&self, number: u32) -> Option<HostId> {
        let place = self.ranges.partition_point(|&(first, ..)| first <= number).checked_sub(1)?;
        let (first, last, host) = self.ranges[place];
        (number <= last).then(|| host + (number - first))
    }
}

fn cut(name: &str, (prefix_length, suffix_length): (usize, usize)) -> Option<(&str, u32, &str)> {
    let (prefix, rest) = name.split_at_checked(prefix_length)?;
    let (digits, suffix) = rest.split_at_checked(rest.len().checked_sub(suffix_length)?)?;
    if digits != "0" && digits.starts_with(['0', '+']) {
        return None;
    }
    Some((prefix, digits.parse().ok()?, suffix))
}

fn hash(parts: &[&str]) -> u64 {
    let mut hasher = FxHasher::default();
    parts.iter().flat_map(|part| part.bytes()).for_each(|byte| hasher.write_u8(byte.to_ascii_lowercase()));
    hasher.finish()
}
