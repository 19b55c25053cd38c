//! Turns a record's stacks of addresses into the program's functions and lines.

mod fortran;
mod layer;
mod symbols;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, iter};

use rustc_hash::FxHashMap;
use smpi_core::{Finding, Frame, Note, Place};

pub(crate) use self::fortran::is_fortran;
pub(crate) use self::layer::{Layer, is_interpreter};
use self::symbols::Symbols;
use crate::old::record::{Address, Module, ModuleSort, Record};

const LONGEST_SOURCE_LINE: usize = 160;

/// Resolves the stacks of any number of records, reading each module once.
#[derive(Default)]
pub(crate) struct Resolver {
    copies: Option<PathBuf>,
    module_indices: FxHashMap<Module, usize>,
    modules: Vec<KnownModule>,
    stacks: FxHashMap<Vec<Address>, Rc<Stack>>,
}

struct KnownModule {
    module: Module,
    layer: Layer,
    symbols: OnceCell<Option<Symbols>>,
}

/// A resolved stack. Equal source lines give equal `frames`, even from different addresses.
#[derive(Debug, Default)]
pub(crate) struct Stack {
    /// The program's frames, innermost first and without system headers.
    pub(crate) frames: Vec<Frame>,
    /// The layer of every address, innermost first.
    pub(crate) layers: Vec<Layer>,
    /// The function that the program called, if the stack starts in libc or the C++ library.
    pub(crate) runtime_entry: Option<String>,
    /// Why the innermost frame has no line, and what to do about it.
    advice: Option<String>,
}

impl Resolver {
    /// A resolver that first looks in `folder` for a module, under its [`copy_name`].
    pub(crate) fn with_copies_in(folder: PathBuf) -> Resolver {
        Resolver { copies: Some(folder), ..Resolver::default() }
    }

    /// The stack to which `smpi_stack_here` gave `number` in `record`.
    pub(crate) fn resolve(&mut self, record: &Record, number: u32) -> Rc<Stack> {
        let shared = |it: &Address| Address { module: self.index_of(&record.modules[it.module]), ..*it };
        let addresses: Vec<_> = record.stack(number).iter().map(shared).collect();
        if let Some(stack) = self.stacks.get(&addresses) {
            return stack.clone();
        }
        let stack = Rc::new(self.describe(&addresses));
        self.stacks.insert(addresses, stack.clone());
        stack
    }

    fn index_of(&mut self, module: &Module) -> usize {
        self.module_indices.get(module).copied().unwrap_or_else(|| {
            self.module_indices.insert(module.clone(), self.modules.len());
            self.modules.push(KnownModule {
                module: module.clone(),
                layer: Layer::of(module),
                symbols: OnceCell::new(),
            });
            self.modules.len() - 1
        })
    }

    fn symbols(&self, index: usize) -> Option<&Symbols> {
        let KnownModule { module, symbols, .. } = &self.modules[index];
        let copy = || Some(self.copies.as_ref()?.join(copy_name(&module.build_id)?));
        let load = |path: &Path| Symbols::load(path, &module.build_id);
        symbols.get_or_init(|| copy().and_then(|copy| load(&copy)).or_else(|| load(&module.path))).as_ref()
    }

    fn describe(&self, addresses: &[Address]) -> Stack {
        let layers: Vec<_> = addresses.iter().map(|address| self.modules[address.module].layer).collect();
        let in_runtime =
            layers.iter().take_while(|layer| matches!(layer, Layer::Libc | Layer::CppRuntime)).count();
        let entry = addresses[..in_runtime].last();
        let runtime_entry = entry.and_then(|entry| self.symbols(entry.module)?.function_at(entry.offset));
        // The executable's entry point lies under libc's start-up code.
        let depth = layers.len() - usize::from(layers.ends_with(&[Layer::Libc, Layer::Executable]));

        let mut stack = Stack { runtime_entry, ..Stack::default() };
        for (address, layer) in
            iter::zip(addresses, &layers).take(depth).filter(|(_, layer)| layer.is_program())
        {
            for frame in self.frames_at(*address) {
                let has_line = !frame.place.file.is_empty();
                // A library without sources is one frame, so that its inner paths do not split a finding.
                let continues = stack.frames.last().is_some_and(|inner| inner.module == frame.module);
                if !has_line && stack.frames.is_empty() {
                    stack.advice = Some(self.advice(address.module));
                }
                if has_line || !continues || *layer == Layer::Executable {
                    stack.frames.push(frame);
                }
            }
        }
        Stack { layers, ..stack }
    }

    fn frames_at(&self, Address { module: index, offset }: Address) -> Vec<Frame> {
        let module = &self.modules[index].module;
        let path = module.path.to_string_lossy();
        if module.sort == ModuleSort::Script {
            return vec![Frame::new(
                String::from_utf8_lossy(&module.build_id),
                &*path,
                Place::new(&*path, offset as u32),
            )];
        }
        let symbols = self.symbols(index);
        let lines = symbols.map(|symbols| symbols.lines_at(offset)).unwrap_or_default();
        if lines.is_empty() {
            let function = symbols.and_then(|symbols| symbols.function_at(offset));
            return vec![Frame::new(
                function.unwrap_or_else(|| format!("{offset:#x}")),
                path,
                Place::default(),
            )];
        }
        let own = lines.into_iter().filter(|(_, place)| !layer::is_system_header(&place.file));
        own.map(|(function, place)| Frame::new(function, &*path, place)).collect()
    }

    fn advice(&self, index: usize) -> String {
        let path = &self.modules[index].module.path;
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

impl Stack {
    /// The innermost line of the program, if one is known.
    pub(crate) fn place(&self) -> Place {
        self.frames
            .iter()
            .map(|frame| &frame.place)
            .find(|place| !place.file.is_empty())
            .cloned()
            .unwrap_or_default()
    }

    /// Makes this the stack of `finding`: sets its place, and notes the source line or why there is none.
    pub(crate) fn attach_to(&self, finding: &mut Finding) {
        finding.place = self.place();
        finding.stack = self.frames.clone();
        let source = read_source(&finding.place.file).unwrap_or_default();
        if is_fortran(&finding.place.file) && finding.call.starts_with("MPI_") {
            mend_fortran_line(finding, &source);
        }
        let text = finding.place.line.checked_sub(1).and_then(|index| source.lines().nth(index as usize));
        let text = text.map(|text| String::from_iter(text.trim().chars().take(LONGEST_SOURCE_LINE)));
        finding.notes.splice(..0, text.map(|text| Note::new("source", None, text)));
        finding.notes.extend(self.advice.as_ref().map(|advice| Note::new("module", None, advice)));
    }
}

/// The file name under which a copy of the module with this build id is kept.
pub(crate) fn copy_name(build_id: &[u8]) -> Option<String> {
    (!build_id.is_empty()).then(|| build_id.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn read_source(file: &str) -> Option<String> {
    let bytes = fs::read(Some(Path::new(file)).filter(|path| path.is_file())?).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

fn mend_fortran_line(finding: &mut Finding, source: &str) {
    let lines = fortran::lines_calling(source, finding.place.line, &finding.call);
    let Some((&first, others)) = lines.split_first() else { return };
    if let Some(frame) = finding.stack.iter_mut().find(|frame| frame.place == finding.place) {
        frame.place.line = first;
    }
    finding.place.line = first;
    let text = "may be the one; the compiler gave these calls no lines of their own";
    let note = |&line| Note::new("or", Some(Place::new(&finding.place.file, line)), text);
    finding.notes.extend(others.iter().map(note));
}
