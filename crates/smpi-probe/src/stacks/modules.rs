//! The modules of any number of records, each read once, and the frames at their addresses.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use smpi_report::{Frame, Place};

use super::symbols::Symbols;
use crate::layout::Layer;
use crate::record::{Address, Module};

/// Its [`Address`]es index its own list, which is that of no one record.
#[derive(Default)]
pub(super) struct Modules {
    /// Where a module is first looked for, under its [`copy_name`].
    pub(super) copies: Vec<PathBuf>,
    indices: FxHashMap<Module, usize>,
    known: Vec<(Module, OnceCell<Option<Symbols>>)>,
}

impl Modules {
    pub(super) fn index_of(&mut self, module: &Module) -> usize {
        self.indices.get(module).copied().unwrap_or_else(|| {
            self.indices.insert(module.clone(), self.known.len());
            self.known.push((module.clone(), OnceCell::new()));
            self.known.len() - 1
        })
    }

    pub(super) fn get(&self, index: usize) -> &Module {
        &self.known[index].0
    }

    pub(super) fn symbols(&self, index: usize) -> Option<&Symbols> {
        let (module, symbols) = &self.known[index];
        let load = |path: &Path| Symbols::load(path, &module.path, &module.id);
        let copy = || self.copies.iter().find_map(|folder| load(&folder.join(copy_name(&module.id)?)));
        symbols
            .get_or_init(|| (module.layer != Layer::Script).then(|| load(&module.path).or_else(copy))?)
            .as_ref()
    }

    /// The frame at `address`, then those that it was inlined into. Empty without debug information.
    pub(super) fn lines_at(&self, Address { module: index, offset }: Address) -> Vec<Frame> {
        let module = self.get(index);
        let path = module.path.to_string_lossy();
        if module.layer == Layer::Script {
            return vec![Frame::new(
                String::from_utf8_lossy(&module.id),
                &*path,
                Place::new(&*path, offset as u32),
            )];
        }
        let lines = self.symbols(index).map(|symbols| symbols.lines_at(offset)).unwrap_or_default();
        lines.into_iter().map(|(function, place)| Frame::new(function, &*path, place)).collect()
    }

    /// The frame at `address` as the symbol table has it.
    pub(super) fn function_at(&self, address: Address) -> Frame {
        let module = self.get(address.module);
        let function = match module.layer {
            Layer::Script => Some(String::from_utf8_lossy(&module.id).into_owned()),
            _ => self.symbols(address.module).and_then(|symbols| symbols.function_at(address.offset)),
        };
        let function = function.unwrap_or_else(|| format!("{:#x}", address.offset));
        Frame::new(function, module.path.to_string_lossy(), Place::default())
    }

    /// Why a module has no lines, and what to do about it.
    pub(super) fn advice(&self, index: usize) -> String {
        let path = &self.get(index).path;
        let name = path.file_name().unwrap_or_default().display();
        match self.symbols(index) {
            Some(_) => format!(
                "{name} has no debug information here; for lines, build it with -g and do not strip it"
            ),
            None => format!(
                "{} is missing or has been rebuilt; for lines, put back the file that ran",
                path.display()
            ),
        }
    }
}

/// The file name under which a copy of the module with this build id is kept.
pub fn copy_name(build_id: &[u8]) -> Option<String> {
    (!build_id.is_empty()).then(|| build_id.iter().map(|byte| format!("{byte:02x}")).collect())
}
