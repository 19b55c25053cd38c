//! Writes `Call`, an enum for each chapter and the structs of arguments, for the functions that reach the simulator.

#[path = "src/kind.rs"]
mod kind;
#[allow(dead_code, reason = "the library uses the rest")]
#[path = "src/table.rs"]
mod table;

use std::path::Path;
use std::{env, fs};

use kind::Kind;
use table::{Data, Function, Parameter, Shape, functions};

fn main() {
    println!("cargo::rerun-if-changed=src/functions.txt");
    let forwarded = Vec::from_iter(functions().iter().enumerate().filter(|(_, it)| it.is_forwarded));
    let mut code = Code::default();
    for chapter in forwarded.chunk_by(|a, b| a.1.chapter == b.1.chapter) {
        code.add_chapter(chapter);
    }
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("call.rs"), code.finish()).expect("OUT_DIR is writable");
}

/// A function, and its number on the wire.
type Numbered = (usize, &'static Function);

#[derive(Default)]
struct Code {
    /// The variants of `Call`.
    variants: String,
    /// The arms of `Call::decode`.
    arms: String,
    enums: String,
    structs: String,
}

/// A field of a struct of arguments.
struct Field {
    name: &'static str,
    rust_type: String,
    /// An expression that takes it from `words`.
    value: String,
}

impl Code {
    fn add_chapter(&mut self, functions: &[Numbered]) {
        let heading = functions[0].1.chapter;
        let chapter = camel_case(heading);
        self.variants += &format!("/// The chapter `{heading}`.\n{chapter}(chapter::{chapter}),\n");
        self.enums +=
            &format!("/// The chapter `{heading}`.\n#[derive(Clone, Copy, Debug)]\npub enum {chapter} {{\n");
        let mut known_structs = Vec::new();
        // The forms of a function are one line of the table, and one variant.
        for forms in functions.chunk_by(|a, b| a.1.stem == b.1.stem) {
            let function = forms[0].1;
            let variant = camel_case(function.stem);
            let names = Vec::from_iter(forms.iter().map(|(_, form)| format!("`{}`", form.name))).join(" or ");
            self.enums += &format!("/// {names}.\n{variant}");
            if !function.parameters.is_empty() {
                self.enums += &format!("(super::arguments::{variant})");
                self.add_struct(&variant, &names, &fields(function), &mut known_structs);
            }
            self.enums += ",\n";
            for &(number, form) in forms {
                let values =
                    String::from_iter(fields(form).iter().map(|it| format!("{}: {}, ", it.name, it.value)));
                let arguments =
                    if values.is_empty() { values } else { format!("(arguments::{variant} {{ {values}}})") };
                self.arms +=
                    &format!("{number} => Call::{chapter}(chapter::{chapter}::{variant}{arguments}),\n");
            }
        }
        self.enums += "}\n";
    }

    /// Functions with the same fields share a struct, so that one arm can match them all.
    fn add_struct(
        &mut self,
        name: &str,
        functions: &str,
        fields: &[Field],
        known: &mut Vec<(String, String)>,
    ) {
        let declare =
            |Field { name, rust_type, .. }: &Field| format!("/// `{name}`.\npub {name}: {rust_type},\n");
        let body = String::from_iter(fields.iter().map(declare));
        self.structs += &format!("/// The arguments of {functions}.\n");
        match known.iter().find(|(_, known_body)| *known_body == body) {
            Some((first, _)) => self.structs += &format!("pub type {name} = {first};\n"),
            None => {
                self.structs += &format!("#[derive(Clone, Copy, Debug)]\npub struct {name} {{\n{body}}}\n");
                known.push((name.to_owned(), body));
            }
        }
    }

    fn finish(self) -> String {
        let Code { variants, arms, enums, structs } = self;
        let names = Vec::from_iter(functions().iter().map(|function| &function.name));
        format!(
            "/// The name of each of the [`functions`], for those who need it to be `'static`.
            pub static NAMES: &[&str] = &{names:?};

            /// A call that the simulator carries out, with its arguments.
            #[derive(Clone, Copy, Debug)]
            pub enum Call {{\n{variants}}}

            impl Call {{
                /// The call of the function with this position in [`functions`], from a word for each parameter.
                /// `None` unless the function [is forwarded](Function::is_forwarded).
                pub fn decode(function: usize, words: &[i64; MOST_ARGUMENTS]) -> Option<Call> {{
                    Some(match function {{\n{arms}_ => return None,\n}})
                }}
            }}

            /// The calls of each chapter of the table.
            pub mod chapter {{\n{enums}}}

            /// The arguments of each call, under the table's names. A buffer holds its own count and datatype.
            pub mod arguments {{\nuse crate::argument::*;\n{structs}}}\n"
        )
    }
}

fn fields(function: &Function) -> Vec<Field> {
    let buffers = function.parameters.iter().filter_map(|parameter| parameter.data);
    let parts = buffers.flat_map(|data| [data.count, Some(data.datatype), data.displacements]);
    let parts_of_buffers = Vec::from_iter(parts.flatten());
    let own = function.parameters.iter().filter(|parameter| !parts_of_buffers.contains(&parameter.name));
    let mut fields = Vec::from_iter(own.map(|parameter| match parameter.data {
        Some(data) => buffer(function, parameter.name, data),
        None => plain(function, parameter.name),
    }));
    if function.is_collective {
        let request = fields.pop_if(|last| last.name == "request");
        let value = match (fields.pop_if(|last| last.name == "info"), request) {
            (_, None) => "Form::Blocking".to_owned(),
            (None, Some(request)) => format!("Form::Immediate({})", request.value),
            (Some(info), Some(request)) => format!("Form::Persistent({}, {})", info.value, request.value),
        };
        fields.push(Field { name: "form", rust_type: "Form".to_owned(), value });
    }
    fields
}

fn buffer(function: &Function, name: &'static str, data: Data) -> Field {
    let value = |name| plain(function, name).value;
    let is_array = |name| parameter(function, name).1.shape != Shape::Value;
    let datatype = value(data.datatype);
    let (rust_type, parts) = match (data.count, data.displacements) {
        (None, _) => ("Buffer".to_owned(), format!("count: 1, datatype: {datatype}")),
        (Some(counts), Some(displacements)) => {
            let arrays =
                format!("counts: {}, displacements: {}", value(counts), integers(function, displacements));
            if is_array(data.datatype) {
                ("SeparateBuffer".to_owned(), format!("{arrays}, datatypes: {datatype}"))
            } else {
                ("DisplacedBuffer".to_owned(), format!("{arrays}, datatype: {datatype}"))
            }
        }
        (Some(counts), None) if is_array(counts) => {
            ("CountedBuffer".to_owned(), format!("counts: {}, datatype: {datatype}", value(counts)))
        }
        (Some(count), None) => {
            ("Buffer".to_owned(), format!("count: {}, datatype: {datatype}", value(count)))
        }
    };
    Field { name, value: format!("{rust_type} {{ address: {}, {parts} }}", value(name)), rust_type }
}

fn plain(function: &Function, name: &'static str) -> Field {
    let (position, parameter) = parameter(function, name);
    let word = format!("words[{position}]");
    let (rust_type, value) = match (element_type(parameter), parameter.shape) {
        (_, Shape::Value) if parameter.widens => ("i64".to_owned(), word),
        _ if parameter.widens => ("Integers".to_owned(), integers(function, name)),
        (None, _) => ("u64".to_owned(), format!("{word} as u64")),
        (Some(handle), Shape::Value) if parameter.kind.is_some() => {
            (handle.clone(), format!("{handle}({word} as i32)"))
        }
        (Some(number), Shape::Value) if number == "i64" => (number, word),
        (Some(number), Shape::Value) => (number.clone(), format!("{word} as {number}")),
        (Some(element), _) => (format!("Pointer<{element}>"), format!("Pointer::new({word} as u64)")),
    };
    Field { name, rust_type, value }
}

fn integers(function: &Function, name: &str) -> String {
    let (position, parameter) = parameter(function, name);
    let is_large = element_type(parameter).is_some_and(|element| element == "i64");
    format!("Integers {{ address: words[{position}] as u64, is_large: {is_large} }}")
}

/// The Rust type of what a parameter is or points to. `None` for a bare address.
fn element_type(parameter: &Parameter) -> Option<String> {
    if let Some(kind) = parameter.kind.filter(|&kind| kind != Kind::Memory) {
        return Some(format!("handle::{kind:?}"));
    }
    let c_type = parameter.c_type.trim_start_matches("const ").trim_end();
    let scalar = match c_type.strip_suffix('*').unwrap_or(c_type).trim_end() {
        "int" => "i32",
        "long" | "MPI_Aint" | "MPI_Count" | "MPI_Offset" => "i64",
        "char" => "u8",
        "MPI_Status" => "StatusFields",
        other if other == "void" || other.ends_with('*') || other.contains("_function") => return None,
        other => panic!("`{other}`, the type of `{}`, has no Rust type", parameter.name),
    };
    let inner_length = parameter.brackets.strip_prefix("[][").map(|rest| rest.trim_end_matches(']'));
    Some(inner_length.map_or(scalar.to_owned(), |length| format!("[{scalar}; {length}]")))
}

fn parameter<'a>(function: &'a Function, name: &str) -> (usize, &'a Parameter) {
    let position = function.position(name).unwrap_or_else(|| panic!("{} has no `{name}`", function.name));
    (position, &function.parameters[position])
}

fn camel_case(name: &str) -> String {
    name.split(['_', '-']).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
