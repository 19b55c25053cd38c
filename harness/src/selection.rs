//! Which cases and runs a command line asks for.

use indicatif::{ProgressBar, ProgressStyle};
use smpi_leakcheck::{Case, Grid, Options};

/// The arguments that `smpi leakcheck` and `cargo xtask leakcheck` share.
#[derive(clap::Args)]
pub struct Selection {
    /// A case's name, or else a part of the names of several, such as `coll/reduce/`
    pub filter: Option<String>,
    /// Print the names of the cases, one a line, and check nothing
    #[arg(long)]
    pub list: bool,
    /// Sweep the large grid: more ranks, sizes and seeds
    #[arg(long)]
    pub full: bool,
    /// Check only the run of this name, as a failure gives it
    #[arg(long, value_name = "NAME")]
    pub run: Option<String>,
}

impl Selection {
    /// The cases asked for. Finding none is an error, so that a mistyped filter cannot pass.
    pub fn cases(&self) -> Result<Vec<Case>, String> {
        self.pick(crate::cases(), Case::name, |case| case.run_names(self.grid()))
    }

    /// The same, among any cases that have a name and runs.
    pub fn pick<C>(
        &self,
        mut cases: Vec<C>,
        name: fn(&C) -> &str,
        run_names: impl Fn(&C) -> Vec<String>,
    ) -> Result<Vec<C>, String> {
        if let Some(filter) = &self.filter {
            let is_name = cases.iter().any(|case| name(case) == filter);
            cases.retain(|case| if is_name { name(case) == filter } else { name(case).contains(filter) });
            if cases.is_empty() {
                return Err(format!("no case matches {filter:?}; --list shows them all"));
            }
        }
        if let Some(run) = &self.run {
            cases.retain(|case| run_names(case).contains(run));
            if cases.is_empty() {
                let grid = if self.full { "" } else { "; one of the large grid needs --full" };
                return Err(format!(
                    "no run is called {run:?}: give its name as a failure or a snapshot does{grid}"
                ));
            }
        }
        Ok(cases)
    }

    /// How to check them. `command` is how the user would run this again.
    pub fn options(&self, command: &str) -> Options {
        let mut options = Options::default();
        options.grid = self.grid();
        options.only_run = self.run.clone();
        options.command = Some(command.to_owned());
        options
    }

    fn grid(&self) -> Grid {
        if self.full { Grid::Full } else { Grid::Quick }
    }
}

/// A bar over `cases` cases, which shows on a terminal only.
pub fn progress_bar(cases: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("the template is valid");
    ProgressBar::new(cases as u64).with_style(style)
}
