//! DHAT's file format: read from dhat, and written again with only the frames that tell a reader something.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::stack::{self, Frame};

#[derive(Clone, Debug)]
pub(super) struct DhatFile {
    header: Map<String, Value>,
    pub(super) stacks: Vec<Stack>,
}

#[derive(Clone, Debug)]
pub(super) struct Stack {
    /// Innermost first, and never empty.
    pub(super) frames: Vec<Frame>,
    pub(super) figures: Figures,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Figures {
    #[serde(rename = "tb")]
    pub(super) total_bytes: u64,
    #[serde(rename = "tbk")]
    pub(super) total_blocks: u64,
    #[serde(rename = "tl")]
    total_lifetimes: u64,
    #[serde(rename = "mb")]
    most_bytes: u64,
    #[serde(rename = "mbk")]
    most_blocks: u64,
    #[serde(rename = "gb")]
    bytes_at_peak: u64,
    #[serde(rename = "gbk")]
    blocks_at_peak: u64,
    #[serde(rename = "eb")]
    pub(super) end_bytes: u64,
    #[serde(rename = "ebk")]
    pub(super) end_blocks: u64,
}

#[derive(Deserialize, Serialize)]
struct StoredFile {
    #[serde(flatten)]
    header: Map<String, Value>,
    #[serde(rename = "pps")]
    stacks: Vec<StoredStack>,
    #[serde(rename = "ftbl")]
    frames: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct StoredStack {
    #[serde(flatten)]
    figures: Figures,
    /// Indices into the frame table.
    #[serde(rename = "fs")]
    frames: Vec<usize>,
}

impl DhatFile {
    pub(super) fn parse(json: &str) -> serde_json::Result<DhatFile> {
        let stored: StoredFile = serde_json::from_str(json)?;
        // dhat cuts paths to three parts, so the address in `0x55d0: name (src/a.rs:1:2)` is looked up afresh.
        let address = |&index: &usize| {
            let (digits, _) = stored.frames.get(index)?.strip_prefix("0x")?.split_once(':')?;
            usize::from_str_radix(digits, 16).ok()
        };
        let mut resolved = FxHashMap::default();
        let mut named = FxHashMap::default();
        let mut stacks = Vec::new();
        for StoredStack { figures, frames } in stored.stacks {
            let mut addresses: Vec<_> = frames.iter().filter_map(address).collect();
            // Each inlined function repeats its address.
            addresses.dedup();
            let mut all = Vec::new();
            for address in addresses {
                all.extend_from_slice(resolved.entry(address).or_insert_with(|| stack::resolve(address)));
            }
            if stack::is_capturing_output(&all) || stack::is_naming_symbols(&all) {
                continue;
            }
            let name =
                |frame: &Frame| named.entry(frame.clone()).or_insert_with(|| frame.with_full_name()).clone();
            let mut frames: Vec<_> = stack::telling(&all).map(name).collect();
            if frames.is_empty() {
                frames.push(Frame::unknown());
            }
            stacks.push(Stack { frames, figures });
        }
        Ok(DhatFile { header: stored.header, stacks })
    }

    pub(super) fn to_json(&self) -> String {
        // The viewer refuses a file that has a stack twice.
        let mut merged = BTreeMap::new();
        for Stack { frames, figures } in &self.stacks {
            match merged.entry(frames) {
                Entry::Vacant(entry) => _ = entry.insert(figures.clone()),
                Entry::Occupied(mut entry) => entry.get_mut().add(figures),
            }
        }
        let mut table = vec!["[root]".to_owned()];
        let mut indices = FxHashMap::default();
        let mut stacks = Vec::new();
        for (frames, figures) in merged {
            let index = |frame @ Frame { function, file, line }: &Frame| {
                *indices.entry(frame.clone()).or_insert_with(|| {
                    table.push(format!("{function} ({file}:{line})"));
                    table.len() - 1
                })
            };
            stacks.push(StoredStack { figures, frames: frames.iter().map(index).collect() });
        }
        let stored = StoredFile { header: self.header.clone(), stacks, frames: table };
        serde_json::to_string(&stored).expect("a profile has only plain data")
    }
}

impl Figures {
    fn add(&mut self, other: &Figures) {
        self.total_bytes += other.total_bytes;
        self.total_blocks += other.total_blocks;
        self.total_lifetimes += other.total_lifetimes;
        self.bytes_at_peak += other.bytes_at_peak;
        self.blocks_at_peak += other.blocks_at_peak;
        self.end_bytes += other.end_bytes;
        self.end_blocks += other.end_blocks;
        // The two may have had their most at different times, so this is the most that is known.
        (self.most_bytes, self.most_blocks) = (self.most_bytes, self.most_blocks)
            .max((other.most_bytes, other.most_blocks))
            .max((self.bytes_at_peak, self.blocks_at_peak))
            .max((self.end_bytes, self.end_blocks));
    }
}
