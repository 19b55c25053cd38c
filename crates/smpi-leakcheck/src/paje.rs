//! Checks a Paje trace as it is written, keeping none of its text.

use std::cell::Cell;
use std::io;

use smpi_core::TraceOutput;

use crate::Expect;

/// An output for [`Sim::trace_to`](smpi_core::Sim::trace_to) that counts what a Paje trace opens and closes.
#[derive(Debug, Default)]
pub struct PajeBalance {
    /// Lines by event number.
    events: [Cell<u64>; 18],
    latest_time: Cell<f64>,
    has_gone_back: Cell<bool>,
}

impl PajeBalance {
    /// Expects times in order, and an end for every container, state and link.
    #[track_caller]
    pub fn check(&self, expect: &Expect) {
        let count = |event: usize| self.events[event].get();
        expect.that(count(12) > 0 && !self.has_gone_back.get(), "the trace has states, in order of time");
        expect.equal([count(7), count(13), count(16)], [count(6), count(12), count(15)]);
    }
}

impl TraceOutput for PajeBalance {
    fn write_line(&self, _: Option<u32>, line: &str) -> io::Result<()> {
        let mut fields = line.split(' ');
        let event = fields.next().and_then(|number| number.parse::<usize>().ok());
        // Events 0 to 5 are definitions, which have no time.
        if let Some(count) = event.filter(|&event| event > 5).and_then(|event| self.events.get(event)) {
            count.set(count.get() + 1);
            let time: f64 = fields.next().unwrap_or_default().parse().map_err(io::Error::other)?;
            self.has_gone_back.set(self.has_gone_back.get() | (time < self.latest_time.replace(time)));
        }
        Ok(())
    }
}
