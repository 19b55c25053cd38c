//! `--own`, for the commands that name lines of compiled programs.

#[derive(Clone, clap::Args)]
pub struct Own {
    /// Count these modules or source folders as your code, such as `libsolver.so*` or `../solver`; may be repeated
    #[arg(long = "own", value_name = "PATTERN")]
    pub patterns: Vec<String>,
}
