//! Says who waits for what, and where, when a run cannot end.

use rustc_hash::FxHashMap;

use super::ownership::Object;
use super::task::Phase;
use super::{Halt, World};
use crate::ledger::{Fault, Origin};
use crate::{Check, Kind, Label};

impl World {
    /// Reports every task that has not finished. Returns whether there was one.
    pub(crate) fn report_deadlock(&mut self) -> bool {
        if self.tasks.all.iter().all(|task| task.phase == Phase::Finished) {
            return false;
        }
        let mut awaited: FxHashMap<u32, Vec<(Origin, String)>> = FxHashMap::default();
        for (object, origin) in self.ledger.objects() {
            if let Object::Request(request) = object
                && let Some(task) = request.blocked_task()
            {
                awaited.entry(task).or_default().push((*origin, request.describe()));
            }
        }
        for (id, task) in (0..).zip(&self.tasks.all).filter(|(_, task)| task.phase != Phase::Finished) {
            let mut requests = awaited.remove(&id).unwrap_or_default();
            requests.sort_by_key(|(origin, _)| origin.site.trace_line());
            let message = match self.halt {
                Some(Halt::StepLimit) => "still running at the step limit",
                Some(Halt::Stalled) if requests.is_empty() => "polling for something that will never come",
                _ => "blocked for ever",
            };
            // A trace that has ended has no line that blocks, so the line of its oldest request stands in.
            let oldest = requests.first().filter(|_| task.has_ended_trace);
            let origin = oldest.map_or(task.origin, |(origin, _)| *origin);
            let mut fault = Fault::new(Check::Deadlock, Kind::Request, origin, message);
            if matches!(self.halt, Some(Halt::Stalled))
                && requests.is_empty()
                && origin.site.trace_line().is_none()
            {
                let limit = self.settings.poll_limit();
                let help =
                    format!("if the loop ends by itself, raise --cfg=smpi/poll-limit, which is {limit}");
                fault = fault.with_note(Label::Help, None, help);
            }
            if let Some(what) = self.windows.waits.get(&id) {
                fault = Fault { kind: Kind::Win, ..fault }.with_note(
                    Label::Waits,
                    None,
                    format!("rank {} {what}", task.origin.rank),
                );
            }
            for (origin, what) in requests {
                fault =
                    fault.with_note(Label::Waits, Some(origin.site), format!("rank {} {what}", origin.rank));
            }
            self.ledger.faults.add(fault);
        }
        true
    }
}
