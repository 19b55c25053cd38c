//! The name of the function around a line of Rust source, told by indentation.

use std::fs;
use std::path::Path;

/// Such as `Slab::new` for a method, and `module::function` otherwise.
pub(super) fn at(file: &Path, line: u32) -> Option<String> {
    in_source(&fs::read_to_string(file).ok()?, file.file_stem()?.to_str()?, line as usize)
}

fn in_source(source: &str, module: &str, line: usize) -> Option<String> {
    let lines: Vec<_> = source.lines().take(line).collect();
    let mut depth = usize::MAX;
    let mut enclosing = lines.iter().rev().filter(|text| {
        let code = text.trim_start();
        let indent = text.len() - code.len();
        // The end of a signature that takes several lines is as far out as its start.
        let is_outer =
            indent < depth && !code.is_empty() && !code.starts_with([')', '{', '/']) && code != "where";
        if is_outer {
            depth = indent;
        }
        is_outer
    });
    let function = enclosing.find_map(|text| {
        let mut words = text.split_whitespace().skip_while(|word| *word != "fn");
        words.nth(1).map(identifier)
    })?;
    let owner = enclosing.next().and_then(|text| implemented_type(text.trim_start()));
    Some(format!("{}::{function}", owner.unwrap_or(module)))
}

fn implemented_type(header: &str) -> Option<&str> {
    let header = header.strip_prefix("impl")?;
    let mut open = 0;
    let after_generics = header.trim_start_matches(|c| {
        open += i32::from(c == '<') - i32::from(c == '>');
        open > 0 || c == '>'
    });
    let name = identifier(after_generics.rsplit(" for ").next()?.trim_start());
    (!name.is_empty()).then_some(name)
}

fn identifier(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    const SOURCE: &str = "\
impl<T: Into<u8>> Default for Slab<T> {
    pub(crate) async fn fill<U>(
        &self,
    ) -> u8 {
        fn inner() {}

        run(|| {
            here
        })
    }
}
fn free() { here }
static TABLE: Lazy = Lazy::new(|| here);
";

    #[test]
    fn a_line_is_named_after_the_function_and_type_around_it() {
        let name = |line| super::in_source(SOURCE, "slab", line);
        assert_eq!(name(8).unwrap(), "Slab::fill");
        assert_eq!(name(12).unwrap(), "slab::free");
        assert_eq!(name(13), None);
    }
}
