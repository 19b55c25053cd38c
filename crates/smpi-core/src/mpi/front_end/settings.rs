//! The settings that only a front end can act on.

use super::FrontEnd;

impl FrontEnd<'_> {
    /// Whether a rank is to start with `MPI_ERRORS_ARE_FATAL`.
    pub fn errors_are_fatal(&self) -> bool {
        self.0.state().settings.errors_are_fatal
    }

    /// The flops that a second of the real program stands for, if its computation is to be simulated.
    pub fn measured_speed(&self) -> Option<f64> {
        let settings = &self.0.state().settings;
        settings.measures_computation.then_some(settings.host_speed)
    }

    /// What `MPI_Wtime` takes.
    pub fn clock_seconds(&self) -> f64 {
        self.0.state().settings.clock_seconds
    }

    /// Whether `MPI_Finalize` is to start with a barrier.
    pub fn has_finalization_barrier(&self) -> bool {
        self.0.state().settings.finalization_barrier
    }

    /// The name of the rank's host.
    pub fn host_name(&self) -> String {
        let world = self.0.state();
        world.platform.host_name(world.ranks[self.0.index()].host)
    }
}
