//! Turns a record's stacks of addresses into the user's line, its callers, and the function that it called.

mod fortran;
mod modules;
mod ownership;
mod source;
mod symbols;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smpi_report::{Finding, Frame, Label, Note, Owner, Place};

pub(crate) use self::fortran::is_fortran;
use self::modules::Modules;
pub use self::modules::copy_name;
pub use self::ownership::is_installed;
use self::ownership::{Ownership, Project, is_language_header};
pub(crate) use self::source::SourceTexts;
pub use self::symbols::libraries_of;
use crate::layout::Layer;
use crate::record::{Address, Record};

/// How many of the frames inside a library a finding shows.
const MOST_INNER_FRAMES: usize = 24;

/// What a judge needs to know to name lines.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Sources {
    /// Patterns for more modules and source folders that are the user's code.
    pub own: Vec<String>,
    /// Folders with copies of modules, each under its [`copy_name`], for when the module itself is gone or rebuilt.
    pub copies: Vec<PathBuf>,
}

/// Resolves the stacks of any number of records.
pub(crate) struct Resolver {
    modules: Modules,
    ownership: Ownership,
    projects: Vec<Project>,
    project_indices: FxHashMap<Vec<usize>, usize>,
    frames: FxHashMap<(usize, Address), Rc<[Line]>>,
    stacks: FxHashMap<(usize, Vec<Address>), Rc<Stack>>,
}

/// One record's modules, as the resolver knows them.
pub(crate) struct View<'a> {
    pub(crate) record: &'a Record,
    modules: Vec<usize>,
    project: usize,
}

/// A resolved stack.
#[derive(Debug, Default)]
pub(crate) struct Stack {
    /// What tells it from others: the frames from the user's line outwards or, if none has a line, from the innermost.
    pub(crate) frames: Vec<Frame>,
    /// What the user's line called, if that is not where the stack starts.
    pub(crate) callee: Callee,
    pub(crate) has_own_code: bool,
    /// Whether the user's line called a library that is the user's own but has no lines.
    pub(crate) is_in_own_library: bool,
    /// Whether the loader runs it, as it does constructors.
    pub(crate) is_loading: bool,
    /// The frames of a library that the user's line called, which are looked up only for a finding.
    inner: Vec<Line>,
    advice: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Callee {
    /// The line made the object itself, or through a binding of MPI.
    #[default]
    None,
    Libc(String),
    /// C++'s `new`, or a container of its library.
    New,
    Library(String),
}

/// A frame of a stack, of which one address may have several.
#[derive(Clone, Debug)]
struct Line {
    address: Address,
    code: Code,
}

#[derive(Clone, Debug)]
enum Code {
    Own(Frame),
    /// The user's module has no lines here. Where it has some elsewhere, this is a library that was linked into it.
    WithoutLines,
    /// With its frame, if that is one of several at its address.
    Dependency(Option<Frame>),
    /// A language's library, the loader or the MPI.
    Under(Layer),
}

impl Resolver {
    pub(crate) fn new(sources: &Sources) -> Resolver {
        let mut modules = Modules::default();
        modules.copies.clone_from(&sources.copies);
        Resolver {
            modules,
            ownership: Ownership::new(&sources.own),
            projects: Vec::new(),
            project_indices: FxHashMap::default(),
            frames: FxHashMap::default(),
            stacks: FxHashMap::default(),
        }
    }

    pub(crate) fn view<'a>(&mut self, record: &'a Record) -> View<'a> {
        let modules = Vec::from_iter(record.modules.iter().map(|module| self.modules.index_of(module)));
        let is_program =
            |&index: &usize| matches!(self.modules.get(index).layer, Layer::Executable | Layer::Script);
        let candidates = Vec::from_iter(modules.iter().copied().filter(is_program));
        let project = *self.project_indices.entry(candidates).or_insert_with_key(|candidates| {
            let is_main = |&&index: &&usize| {
                let module = self.modules.get(index);
                module.layer == Layer::Executable || !is_installed(&module.path)
            };
            let project = candidates.iter().find(is_main).map(|&index| Project {
                program: self.modules.get(index).path.clone(),
                main_source: self.modules.symbols(index).and_then(|it| Some(it.main_source()?.into())),
            });
            self.projects.push(project.unwrap_or_default());
            self.projects.len() - 1
        });
        View { record, modules, project }
    }

    /// The stack with this number in the record.
    pub(crate) fn resolve(&mut self, view: &View<'_>, number: u64) -> Rc<Stack> {
        let key = (view.project, view.addresses(number));
        if let Some(stack) = self.stacks.get(&key) {
            return stack.clone();
        }
        let layer = |address: &Address| self.modules.get(address.module).layer;
        // The executable's entry point lies under libc's start-up code.
        let depth = match &key.1[..] {
            [.., start_up, entry] if (layer(start_up), layer(entry)) == (Layer::Libc, Layer::Executable) => {
                key.1.len() - 1
            }
            all => all.len(),
        };
        let lines = key.1[..depth]
            .iter()
            .flat_map(|&address| self.lines_at(view.project, address).to_vec())
            .collect();
        let stack = Rc::new(self.describe(lines));
        self.stacks.insert(key, stack.clone());
        stack
    }

    /// Makes `stack` that of `finding`: sets its place, frames and owner, and its call if the line called a library.
    pub(crate) fn attach(&self, stack: &Stack, finding: &mut Finding) {
        let frames = |line: &Line| match &line.code {
            Code::Dependency(Some(frame)) => vec![frame.clone()],
            _ => self.frames_at(line.address),
        };
        let inner = stack.inner.iter().flat_map(frames).take(MOST_INNER_FRAMES).map(as_dependency);
        finding.stack = inner.chain(stack.frames.iter().cloned()).collect();
        finding.place = stack.place();
        if let Callee::Library(function) = &stack.callee {
            finding.call.clone_from(function);
        }
        if !stack.has_own_code && !stack.frames.is_empty() && finding.owner == Owner::Program {
            finding.owner = Owner::Library;
        }
        finding.notes.extend(stack.advice.as_ref().map(|advice| Note::new(Label::Module, None, advice)));
    }

    /// Every frame of the stack with this number, whoever owns it.
    pub(crate) fn all_frames(&self, view: &View<'_>, number: u64) -> Vec<Frame> {
        view.addresses(number)
            .into_iter()
            .flat_map(|address| self.frames_at(address))
            .map(as_dependency)
            .collect()
    }

    fn frames_at(&self, address: Address) -> Vec<Frame> {
        let frames = self.modules.lines_at(address);
        if frames.is_empty() { vec![self.modules.function_at(address)] } else { frames }
    }

    /// The layer of each address of a stack, and the function of libc or the C++ library that it starts in.
    pub(crate) fn layers(&self, view: &View<'_>, number: u64) -> (Vec<Layer>, String) {
        let addresses = view.addresses(number);
        let layers = Vec::from_iter(addresses.iter().map(|address| self.modules.get(address.module).layer));
        let in_runtime =
            layers.iter().take_while(|layer| matches!(layer, Layer::Libc | Layer::CppRuntime)).count();
        (
            layers,
            addresses[..in_runtime]
                .last()
                .map(|&entry| self.modules.function_at(entry).function)
                .unwrap_or_default(),
        )
    }

    fn lines_at(&mut self, project: usize, address: Address) -> Rc<[Line]> {
        if let Some(lines) = self.frames.get(&(project, address)) {
            return lines.clone();
        }
        let codes = self.codes_at(&self.projects[project], address);
        let lines = Rc::from_iter(codes.into_iter().map(|code| Line { address, code }));
        self.frames.insert((project, address), Rc::clone(&lines));
        lines
    }

    fn codes_at(&self, project: &Project, address: Address) -> Vec<Code> {
        let (module, ownership) = (self.modules.get(address.module), &self.ownership);
        let is_own_module = match module.layer {
            Layer::Executable => true,
            Layer::Script => ownership.is_claimed(&module.path) || !is_installed(&module.path),
            Layer::Library => {
                ownership.is_claimed(&module.path) || ownership.is_part_of(project, &module.path)
            }
            layer => return vec![Code::Under(layer)],
        };
        // An installed library's debug information may be huge, and can change nothing here.
        if !is_own_module && is_installed(&module.path) && !ownership.has_patterns() {
            return vec![Code::Dependency(None)];
        }
        let frames = self.modules.lines_at(address);
        let is_own = |frame: &Frame| {
            let file = Path::new(&frame.place.file);
            let is_from_project = || !is_installed(&module.path) && ownership.is_part_of(project, file);
            let is_claimed =
                ownership.is_claimed(file) || ownership.is_claimed(&module.path) && !is_installed(file);
            is_claimed
                || if is_own_module { !ownership.is_foreign_source(project, file) } else { is_from_project() }
        };
        if frames.is_empty() || !is_own_module && !frames.iter().any(is_own) {
            return vec![if is_own_module { Code::WithoutLines } else { Code::Dependency(None) }];
        }
        let code = |frame: Frame| match frame {
            _ if is_language_header(&frame.place.file) => Code::Under(Layer::CppRuntime),
            _ if is_own(&frame) => Code::Own(frame),
            _ => Code::Dependency(Some(frame)),
        };
        frames.into_iter().map(code).collect()
    }

    fn describe(&self, mut lines: Vec<Line>) -> Stack {
        let with_lines = Vec::from_iter(
            lines.iter().filter(|it| matches!(it.code, Code::Own(_))).map(|it| it.address.module),
        );
        let first = lines.iter().find(|line| !matches!(line.code, Code::Under(_)));
        let is_in_own_library = first.is_some_and(|it| {
            matches!(it.code, Code::WithoutLines) && !with_lines.contains(&it.address.module)
        });
        for line in lines.iter_mut().filter(|line| matches!(line.code, Code::WithoutLines)) {
            // The line that called such code is the best that can be named.
            line.code = if with_lines.is_empty() {
                Code::Own(self.modules.function_at(line.address))
            } else {
                Code::Dependency(None)
            };
        }
        let own = lines.iter().position(|line| matches!(line.code, Code::Own(_)));
        let (inner, outer) = lines.split_at(own.unwrap_or(lines.len()));
        // Only the first thread of a parallel region has the callers of that region.
        let outer = outer
            .split(|line| matches!(line.code, Code::Under(Layer::OtherRuntime)))
            .next()
            .unwrap_or_default();
        let in_library =
            Vec::from_iter(inner.iter().filter(|line| matches!(line.code, Code::Dependency(_))).cloned());
        let mut stack = Stack {
            callee: self.callee(inner, outer.first()),
            has_own_code: own.is_some(),
            is_in_own_library,
            is_loading: lines.iter().any(|line| matches!(line.code, Code::Under(Layer::Loader))),
            ..Stack::default()
        };
        if with_lines.is_empty() {
            // With no line to tell them apart, the library's own functions have to.
            stack.frames.extend(in_library.first().map(|line| as_dependency(self.frame_of(line))));
            stack.advice = outer.first().map(|line| self.modules.advice(line.address.module));
        } else {
            stack.inner = in_library;
        }
        self.add_outer_frames(&mut stack.frames, outer);
        stack
    }

    fn frame_of(&self, line: &Line) -> Frame {
        match &line.code {
            Code::Own(frame) | Code::Dependency(Some(frame)) => frame.clone(),
            _ => self.modules.function_at(line.address),
        }
    }

    fn callee(&self, inner: &[Line], own: Option<&Line>) -> Callee {
        let import = |called: &Line| {
            let own = own.filter(|own| own.address != called.address)?;
            self.modules.symbols(own.address.module)?.import_called_at(own.address.offset)
        };
        let name = |called: &Line| import(called).unwrap_or_else(|| self.frame_of(called).function);
        if let Some(called) = inner.iter().rfind(|line| matches!(line.code, Code::Dependency(_))) {
            return Callee::Library(name(called));
        }
        let is_in = |layer| move |line: &&Line| matches!(line.code, Code::Under(its) if its == layer);
        // A header of libc may wrap its function in one that is inlined.
        let not_inlined = inner.iter().rfind(|line| own.is_none_or(|own| own.address != line.address));
        match not_inlined.filter(is_in(Layer::Libc)) {
            Some(called) => {
                Callee::Libc(name(called).trim_start_matches('_').trim_end_matches("_chk").to_owned())
            }
            None if inner.last().filter(is_in(Layer::CppRuntime)).is_some() => Callee::New,
            None => Callee::None,
        }
    }

    /// Of a library that calls back, only the way in is kept. A function that calls itself is one frame.
    fn add_outer_frames(&self, frames: &mut Vec<Frame>, lines: &[Line]) {
        let start = frames.len();
        let lines = Vec::from_iter(lines.iter().filter(|line| !matches!(line.code, Code::Under(_))));
        for run in
            lines.chunk_by(|a, b| matches!((&a.code, &b.code), (Code::Dependency(_), Code::Dependency(_))))
        {
            let frame = match run[run.len() - 1] {
                Line { code: Code::Own(frame), .. } => frame.clone(),
                line => as_dependency(self.frame_of(line)),
            };
            let is_same = |known: &Frame| {
                (&known.function, &known.module, &known.place.file)
                    == (&frame.function, &frame.module, &frame.place.file)
            };
            match frames[start..].iter().position(is_same).filter(|_| !frame.is_dependency) {
                Some(earlier) => frames.truncate(start + earlier + 1),
                None => frames.push(frame),
            }
        }
    }
}

impl View<'_> {
    fn addresses(&self, number: u64) -> Vec<Address> {
        let addresses = self.record.stack(number).addresses.iter();
        addresses.map(|address| Address { module: self.modules[address.module], ..*address }).collect()
    }
}

impl Stack {
    /// The user's line, if one is known.
    pub(crate) fn place(&self) -> Place {
        self.frames
            .iter()
            .find(|frame| !frame.is_dependency)
            .map(|frame| frame.place.clone())
            .unwrap_or_default()
    }
}

fn as_dependency(mut frame: Frame) -> Frame {
    frame.is_dependency = true;
    frame
}
