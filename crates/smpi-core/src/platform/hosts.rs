//! The hosts of a platform, held as groups whose names are computed.

use std::fmt::Write;

use super::zones::Point;
use super::{Host, HostId, Overheads, Platform, quantity};
use crate::input::quoted;

#[derive(Debug, Default)]
pub(super) struct HostTable {
    /// Each group, after its first host.
    groups: Vec<(HostId, HostGroup)>,
    count: u32,
}

/// One `<host>`, or all the hosts of one `<cluster>`.
#[derive(Debug)]
pub(super) struct HostGroup {
    pub names: Names,
    pub figures: Host,
    pub overheads: Option<Overheads>,
    pub first_point: Point,
    pub line: u64,
}

#[derive(Debug)]
pub(super) enum Names {
    Single(String),
    Numbered { prefix: String, radical: Radical, suffix: String },
}

/// The numbers in the names of a cluster's hosts. Never empty.
#[derive(Debug)]
pub(super) struct Radical(Vec<NumberRange>);

#[derive(Clone, Copy, Debug)]
pub(super) struct NumberRange {
    pub first: u32,
    pub last: u32,
    /// The place of `first` in the whole list.
    pub index: u32,
}

impl HostTable {
    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn groups(&self) -> &[(HostId, HostGroup)] {
        &self.groups
    }

    pub fn add(&mut self, group: HostGroup) -> Result<(), String> {
        let hosts = match &group.names {
            Names::Single(_) => 1,
            Names::Numbered { radical, .. } => radical.count(),
        };
        if hosts > Platform::MAX_HOSTS - self.count {
            return Err(too_many_hosts());
        }
        self.groups.push((self.count, group));
        self.count += hosts;
        Ok(())
    }

    /// The group of a host, and the host's index in it.
    #[inline]
    pub fn locate(&self, host: HostId) -> (&HostGroup, u32) {
        let (first, group) = &self.groups[self.groups.partition_point(|&(first, _)| first <= host) - 1];
        (group, host - first)
    }

    pub fn point(&self, host: HostId) -> Point {
        let (group, index) = self.locate(host);
        Point { zone: group.first_point.zone, member: group.first_point.member + index }
    }

    pub fn name(&self, host: HostId) -> String {
        let mut name = String::new();
        self.write_name(host, &mut name);
        name
    }

    pub fn by_name(&self) -> Vec<HostId> {
        let mut hosts: Vec<HostId> = (0..self.count).collect();
        let (mut left_name, mut right_name) = (String::new(), String::new());
        // Numbers of one length are already in order, and the stable sort only merges such runs.
        hosts.sort_by(|&left, &right| {
            self.write_name(left, &mut left_name);
            self.write_name(right, &mut right_name);
            left_name.cmp(&right_name)
        });
        hosts
    }

    fn write_name(&self, host: HostId, name: &mut String) {
        name.clear();
        let (group, index) = self.locate(host);
        match &group.names {
            Names::Single(single) => name.push_str(single),
            Names::Numbered { prefix, radical, suffix } => {
                name.push_str(prefix);
                write!(name, "{}", radical.number(index)).expect("a string takes any text");
                name.push_str(suffix);
            }
        }
    }
}

impl Radical {
    pub fn from_zero(count: u32) -> Radical {
        Radical(vec![NumberRange { first: 0, last: count - 1, index: 0 }])
    }

    /// Reads a list such as `0-3,8,10-11`.
    pub fn parse(text: &str) -> Result<Radical, String> {
        let mut ranges = Vec::new();
        let mut index = 0;
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last) = (quantity::whole(first)?, quantity::whole(last)?);
            if last < first {
                return Err(format!("the range {} runs backwards", quoted(part)));
            }
            if last - first >= Platform::MAX_HOSTS - index {
                return Err(too_many_hosts());
            }
            ranges.push(NumberRange { first, last, index });
            index += last - first + 1;
        }
        Ok(Radical(ranges))
    }

    pub fn ranges(&self) -> &[NumberRange] {
        &self.0
    }

    pub fn count(&self) -> u32 {
        self.0.last().map_or(0, |range| range.index + (range.last - range.first) + 1)
    }

    /// Keeps the first `count` numbers, which must be at least one.
    pub fn truncate(&mut self, count: u32) {
        self.0.retain(|range| range.index < count);
        if let Some(range) = self.0.last_mut() {
            range.last = range.first + (range.last - range.first).min(count - range.index - 1);
        }
    }

    fn number(&self, index: u32) -> u32 {
        let range = self.0[self.0.partition_point(|range| range.index <= index) - 1];
        range.first + (index - range.index)
    }
}

fn too_many_hosts() -> String {
    format!("the platform has more than the limit of {} hosts", Platform::MAX_HOSTS)
}
