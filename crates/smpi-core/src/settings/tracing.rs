//! The options that ask for a trace of the run and shape it.

/// The `tracing/` options. Change them with [`Settings::set`](super::Settings::set).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TracingSettings {
    pub(super) tracing: bool,
    pub(super) smpi: bool,
    pub(super) filename: Option<String>,
    pub(super) format: TraceFormat,
    pub(super) one_file: bool,
    pub(super) comment: Option<String>,
    pub(super) comment_file: Option<String>,
    pub(super) group: bool,
    pub(super) computing: bool,
    pub(super) sleeping: bool,
    pub(super) internals: bool,
    pub(super) display_sizes: bool,
    pub(super) call_location: bool,
    pub(super) precision: Option<usize>,
    pub(super) disable_destroy: bool,
    pub(super) basic: bool,
}

/// The kind of trace to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TraceFormat {
    /// States and messages over time, for a viewer.
    #[default]
    Paje,
    /// Actions without times, for a replay.
    TimeIndependent,
}

impl TracingSettings {
    /// `tracing`: whether to write a trace at all.
    pub fn enabled(&self) -> bool {
        self.tracing
    }

    /// `tracing/smpi`: whether the trace holds the ranks and their calls.
    pub fn smpi(&self) -> bool {
        self.smpi
    }

    /// `tracing/filename`, or the default of the format.
    pub fn filename(&self) -> &str {
        self.filename.as_deref().unwrap_or(match self.format {
            TraceFormat::Paje => "smpi_simgrid.trace",
            TraceFormat::TimeIndependent => "smpi_simgrid.txt",
        })
    }

    /// `tracing/smpi/format`.
    pub fn format(&self) -> TraceFormat {
        self.format
    }

    /// `tracing/smpi/format/ti-one-file`: whether all ranks share one time-independent trace.
    pub fn one_file(&self) -> bool {
        self.one_file
    }

    /// `tracing/comment`: a comment for the top of the trace.
    pub fn comment(&self) -> Option<&str> {
        self.comment.as_deref()
    }

    /// `tracing/comment-file`: the path of more such comments.
    pub fn comment_file(&self) -> Option<&str> {
        self.comment_file.as_deref()
    }

    /// `tracing/smpi/group`: whether ranks are grouped by host.
    pub fn group(&self) -> bool {
        self.group
    }

    /// `tracing/smpi/computing`: whether computation is shown.
    pub fn computing(&self) -> bool {
        self.computing
    }

    /// `tracing/smpi/sleeping`: whether sleeps are shown.
    pub fn sleeping(&self) -> bool {
        self.sleeping
    }

    /// `tracing/smpi/internals`: whether the messages inside collectives are shown.
    pub fn internals(&self) -> bool {
        self.internals
    }

    /// `tracing/smpi/display-sizes`: whether events carry message sizes.
    pub fn display_sizes(&self) -> bool {
        self.display_sizes
    }

    /// `smpi/trace-call-location`: whether events carry the file and line of their call.
    pub fn call_location(&self) -> bool {
        self.call_location
    }

    /// `tracing/precision`: the number of decimals in a time.
    pub fn precision(&self) -> usize {
        self.precision.unwrap_or(6)
    }

    /// `tracing/disable-destroy`: whether the ends of containers are left out.
    pub fn disable_destroy(&self) -> bool {
        self.disable_destroy
    }

    /// `tracing/basic`: whether the header uses Paje's old field names.
    pub fn basic(&self) -> bool {
        self.basic
    }
}
