//! A strict view of the XML tree, whose every error has a file and a line.

use roxmltree::{Document, Error, Node, ParsingOptions};

use crate::input::{InputError, quoted, suggestion};

const MAX_FILE_BYTES: usize = 1 << 29;
const MAX_DEPTH: u32 = 64;
const MAX_ATTRIBUTES: usize = 256;
const MAX_NAME_BYTES: usize = 1024;

/// Parts of SimGrid's format that are not modelled.
const UNSUPPORTED_ELEMENTS: &str =
    "peer bypassRoute bypassZoneRoute bypassASroute trace_connect include actor process";

/// Parts that cannot change a run, which does no I/O. A `<trace>` acts only through a `<trace_connect>`.
const IDLE_ELEMENTS: &str = "disk storage storage_type mount trace random";

/// The text of a platform file.
pub(super) struct Source<'a> {
    file: &'a str,
    text: &'a str,
    line_ends: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    source: &'a Source<'a>,
    node: Node<'a, 'a>,
    depth: u32,
}

impl<'a> Source<'a> {
    pub fn new(file: &'a str, text: &'a str) -> Result<Self, InputError> {
        if text.len() > MAX_FILE_BYTES {
            let cause = format!("the file is longer than the limit of {MAX_FILE_BYTES} bytes");
            return Err(InputError::new(file, None, cause));
        }
        Ok(Source { file, text, line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect() })
    }

    pub fn parse(&self) -> Result<Document<'a>, InputError> {
        self.refuse_costly_markup()?;
        // XML allows nothing before its declaration, but a pasted file often starts with a blank line.
        let text = self.text.trim_start_matches('\u{feff}').trim_start();
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        Document::parse_with_options(text, options).map_err(|error| {
            let line = match error {
                Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
                    self.line_at(self.text.trim_end().len())
                }
                _ => self.line_at(self.text.len() - text.len()) + u64::from(error.pos().row) - 1,
            };
            InputError::new(self.file, Some(line), format!("malformed XML: {error}"))
        })
    }

    pub fn root(&'a self, document: &'a Document<'a>) -> Element<'a> {
        Element { source: self, node: document.root_element(), depth: 1 }
    }

    /// Refuses what would cost the XML parser more than linear time or memory.
    fn refuse_costly_markup(&self) -> Result<(), InputError> {
        let mut offset = 0;
        let mut namespaces = 0;
        for markup in self.text.split('<') {
            let refuse = |cause| Err(InputError::new(self.file, Some(self.line_at(offset)), cause));
            if markup.starts_with("!ENTITY") {
                return refuse("entity declarations are not supported".to_owned());
            }
            if !markup.starts_with('!') {
                namespaces += markup.matches("xmlns").count();
                let quotes = markup.bytes().filter(|byte| matches!(byte, b'"' | b'\'')).count();
                if quotes / 2 > MAX_ATTRIBUTES || namespaces > MAX_ATTRIBUTES {
                    return refuse(format!(
                        "more than the limit of {MAX_ATTRIBUTES} attributes or namespaces"
                    ));
                }
            }
            offset += markup.len() + 1;
        }
        Ok(())
    }

    fn line_at(&self, offset: usize) -> u64 {
        self.line_ends.partition_point(|&end| end < offset) as u64 + 1
    }
}

impl<'a> Element<'a> {
    pub fn tag(&self) -> &'a str {
        self.node.tag_name().name()
    }

    pub fn line(&self) -> u64 {
        self.line_at(self.node.range().start)
    }

    pub fn error(&self, cause: impl Into<String>) -> InputError {
        InputError::new(self.source.file, Some(self.line()), cause)
    }

    /// An error on the line of an attribute, since a `<cluster>` often spans several.
    pub fn attribute_error(&self, name: &str, cause: &str) -> InputError {
        let range = self.node.attribute_node(name).map_or(self.node.range(), |attribute| attribute.range());
        let cause = format!("{name} of <{}>: {cause}", self.tag());
        InputError::new(self.source.file, Some(self.line_at(range.start)), cause)
    }

    /// The child elements that can change a run, each of which must have one of the `allowed` tags.
    pub fn children(&self, allowed: &[&str]) -> Result<Vec<Element<'a>>, InputError> {
        let mut children = Vec::new();
        for node in self.node.children() {
            let child = Element { source: self.source, node, depth: self.depth + 1 };
            if let Some(text) = node.text().filter(|text| node.is_text() && !text.trim().is_empty()) {
                let blank_lines = text.split('\n').take_while(|line| line.trim().is_empty()).count() as u64;
                let cause = format!("stray text {} in <{}>", quoted(text.trim()), self.tag());
                return Err(InputError::new(self.source.file, Some(child.line() + blank_lines), cause));
            }
            let tag = child.tag();
            if !node.is_element() || IDLE_ELEMENTS.split(' ').any(|idle| idle == tag) {
                continue;
            }
            if child.depth > MAX_DEPTH {
                return Err(child.error(format!("elements are nested deeper than the limit of {MAX_DEPTH}")));
            } else if allowed.contains(&tag) {
                children.push(child);
            } else if UNSUPPORTED_ELEMENTS.split(' ').any(|unsupported| unsupported == tag) {
                return Err(child.error(format!("<{tag}> is not supported")));
            } else {
                let (hint, parent) = (suggestion(tag, allowed), self.tag());
                return Err(child.error(format!("unexpected element {} in <{parent}>{hint}", quoted(tag))));
            }
        }
        Ok(children)
    }

    /// Refuses every attribute that is not `allowed`.
    pub fn allow_attributes(&self, allowed: &[&str]) -> Result<(), InputError> {
        for attribute in self.node.attributes().filter(|attribute| !allowed.contains(&attribute.name())) {
            let name = attribute.name();
            if !["speed_file", "availability_file", "state_file", "bandwidth_file", "latency_file"]
                .contains(&name)
            {
                let cause = format!("unknown attribute{}", suggestion(name, allowed));
                return Err(self.attribute_error(name, &cause));
            }
            // The empty value is the format's default.
            if !attribute.value().is_empty() {
                return Err(self.attribute_error(name, "availability and failure profiles are not supported"));
            }
        }
        Ok(())
    }

    /// Reads an attribute. An empty one counts as absent, as in SimGrid.
    pub fn optional<T>(
        &self,
        name: &str,
        read: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Result<Option<T>, InputError> {
        let value = self.node.attribute(name).filter(|text| !text.is_empty());
        value.map(read).transpose().map_err(|cause| self.attribute_error(name, &cause))
    }

    pub fn required<T>(
        &self,
        name: &str,
        read: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Result<T, InputError> {
        self.optional(name, read)?
            .ok_or_else(|| self.error(format!("<{}> needs a value for `{name}`", self.tag())))
    }

    /// The key and value of a `<prop>`.
    pub fn property(&self) -> Result<(&'a str, &'a str), InputError> {
        self.allow_attributes(&["id", "value"])?;
        self.children(&[])?;
        Ok((self.required("id", name)?, self.optional("value", Ok)?.unwrap_or("")))
    }

    fn line_at(&self, offset: usize) -> u64 {
        let skipped = self.source.text.len() - self.node.document().input_text().len();
        self.source.line_at(skipped + offset)
    }
}

/// Reads an attribute that is a name, or part of one.
pub(super) fn name(text: &str) -> Result<&str, String> {
    if text.len() > MAX_NAME_BYTES {
        return Err(format!("longer than the limit of {MAX_NAME_BYTES} bytes"));
    }
    Ok(text)
}
