//! Reads the record that a process has saved while its probe was a meter (see `c/meter.c`).

use smpi_report::Frame;

use crate::record::Record;
use crate::stacks::{Resolver, Sources};

/// Names the frames of stacks, and reads each module once for all records.
pub struct Meter {
    resolver: Resolver,
}

impl Meter {
    /// A meter that has seen no record.
    pub fn new(sources: &Sources) -> Meter {
        Meter { resolver: Resolver::new(sources) }
    }

    /// Every frame of the stack with this number, innermost first.
    pub fn frames(&mut self, record: &Record, stack: u64) -> Vec<Frame> {
        let view = self.resolver.view(record);
        self.resolver.all_frames(&view, stack)
    }
}
