//! Reads the records that a process has saved while its probe was a meter (see `c/meter.c`).

use smpi_report::Frame;

use crate::layout::Counted;
use crate::record::Record;
use crate::stacks::{Resolver, Sources};

/// Compares records, and reads each module once for all of them.
pub struct Meter {
    resolver: Resolver,
}

/// What one stack had live in each of three records.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Levels {
    /// Whether they are mappings, and not blocks of the heap.
    pub is_mapped: bool,
    /// The call that the driver had entered last.
    pub call: String,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// How many.
    pub objects: [i64; 3],
    /// Their sizes.
    pub bytes: [i64; 3],
}

impl Meter {
    /// A meter that has seen no record.
    pub fn new(sources: &Sources) -> Meter {
        Meter { resolver: Resolver::new(sources) }
    }

    /// The stacks whose levels differ between these records, which one process has saved in this order.
    pub fn changes(&mut self, records: &[Record; 3]) -> Vec<Levels> {
        let view = self.resolver.view(&records[2]);
        let mut changes = Vec::new();
        for (number, tally) in &records[2].tallies {
            let tallies = records.each_ref().map(|record| record.tally(*number));
            let objects = tallies.map(|it| it.map_or(0, |it| it.objects.value as i64));
            let bytes = tallies.map(|it| it.map_or(0, |it| it.bytes.value as i64));
            if objects != [objects[0]; 3] || bytes != [bytes[0]; 3] {
                let is_mapped = tally.counted == Counted::Regions;
                changes.push(Levels {
                    is_mapped,
                    call: records[2].text(tally.call).to_owned(),
                    frames: self.resolver.all_frames(&view, tally.stack),
                    objects,
                    bytes,
                });
            }
        }
        changes
    }
}
