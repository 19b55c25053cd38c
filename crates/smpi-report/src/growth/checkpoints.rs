//! Growth where the steps are marked, as in a case or a heap check.

/// The checkpoints that are compared: those after a quarter, half and all of the steps.
pub fn compared(steps: usize) -> [usize; 3] {
    [steps / 4, steps / 2, steps].map(|step| step.saturating_sub(1))
}

/// Whether a level rose in the second quarter of the steps, and at least as much in the second half.
pub fn keeps_rising([early, middle, late]: [i64; 3]) -> bool {
    early < middle && middle - early <= late - middle
}
