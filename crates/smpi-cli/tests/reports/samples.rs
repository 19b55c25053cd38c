//! Reports to deliver.

use serde_json::{Value, json};

/// A report with every field that format 1 has. It must never be edited.
pub const FORMAT_1: &str = include_str!("format-1.json");

/// Text that means something to HTML, XML, Markdown, SARIF or a terminal.
pub const MARKUP: &str = "</script><img src=x onerror=alert(1)>\"'&amp;]]> ``` [a](b) {0} @all\n```\n# \u{1b}[2J\0\u{202e}\u{ffff}é";

/// Four communicators, leaked in `setup`.
pub fn leak(line: u32) -> Value {
    json!({
        "check": "leak", "kind": "comm", "count": 4, "bytes": 0, "ranks": [0, 1, 2, 3], "call": "MPI_Comm_dup",
        "file": "/old/src/halo.c", "line": line, "message": "never freed",
        "notes": [{"label": "source", "text": "MPI_Comm_dup(world, &comm);"}],
        "stack": [
            {"function": "setup(int)", "module": "/old/libhalo.so.2", "file": "/old/src/halo.c", "line": line},
            {"function": "main", "module": "/old/app", "file": "/old/src/main.c", "line": 7},
        ],
    })
}

/// `value` with another value at a JSON pointer.
pub fn with(mut value: Value, pointer: &str, new: impl Into<Value>) -> Value {
    *value.pointer_mut(pointer).unwrap() = new.into();
    value
}

pub fn report(findings: impl IntoIterator<Item = Value>) -> Value {
    let findings: Vec<_> = findings.into_iter().collect();
    json!({"format": 1, "verdict": if findings.is_empty() { "clean" } else { "findings" }, "findings": findings})
}

/// [`FORMAT_1`] with [`MARKUP`] in all that a user can name.
pub fn marked_up() -> Value {
    fn mark(key: &str, value: &mut Value) {
        match value {
            Value::String(_) if ["check", "kind", "owner", "verdict", "by"].contains(&key) => {}
            Value::String(text) => *text += MARKUP,
            Value::Array(items) => items.iter_mut().for_each(|item| mark(key, item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| mark(key, value)),
            _ => {}
        }
    }
    let mut report = serde_json::from_str(FORMAT_1).unwrap();
    mark("", &mut report);
    report
}
