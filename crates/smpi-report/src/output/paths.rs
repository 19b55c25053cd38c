//! The one check of each file that a command writes against each that it reads, and each other that it writes.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Destination;

/// The files of one command. They may be added in any order.
#[derive(Clone, Default)]
pub struct Paths {
    inputs: Vec<PathBuf>,
    outputs: Vec<Destination>,
}

impl Paths {
    /// Fails if `path` cannot be written, or would take the place of another of the files.
    pub fn add_output(&mut self, path: &Path) -> Result<Destination> {
        let output = Destination::check(path)?;
        let is_taken = self.outputs.iter().any(|other| other.collides_with(&output));
        ensure!(!is_taken, "two outputs cannot both be written to {}", path.display());
        self.inputs.iter().try_for_each(|input| spare(input, &output))?;
        self.outputs.push(output.clone());
        Ok(output)
    }

    /// Fails if an output would take the place of one of `inputs`. Those that name no file are harmless.
    pub fn add_inputs(&mut self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        for input in inputs {
            self.outputs.iter().try_for_each(|output| spare(input.as_ref(), output))?;
            self.inputs.push(input.as_ref().to_owned());
        }
        Ok(())
    }

    /// Adds an input that the outputs so far may replace, and later ones may not.
    pub(super) fn add_renewable_input(&mut self, input: &Path) {
        self.inputs.push(input.to_owned());
    }
}

fn spare(input: &Path, output: &Destination) -> Result<()> {
    ensure!(!output.replaces(input), "the command would overwrite its input {}", input.display());
    Ok(())
}
