//! Writes C declarations for what is defined in Rust.

use crate::layout::{
    ANY, BLOCKED_FILE, CONSTANTS, DEADLOCKED_EXTENSION, ENUMS, Kind, LAYER_NAMES, NO_MISUSE_VARIABLE,
    SIZE_VARIABLES, STRUCTS, TEST_VARIABLES,
};

/// `layout.h`.
pub fn layout() -> String {
    let mut text = format!("#include <stddef.h>\n#include <stdint.h>\n#define SMPI_ANY ({ANY})\n");
    text += &format!("#define SMPI_KINDS {}\n", Kind::ALL.len());
    for (name, value) in [
        ("NO_MISUSE_VARIABLE", NO_MISUSE_VARIABLE),
        ("BLOCKED_FILE", BLOCKED_FILE),
        ("DEADLOCKED_EXTENSION", DEADLOCKED_EXTENSION),
    ] {
        text += &format!("#define SMPI_{name} \"{value}\"\n");
    }
    for (name, variables) in [("SIZE", SIZE_VARIABLES), ("TEST", TEST_VARIABLES)] {
        text += &format!("#define SMPI_{name}_VARIABLES \"{}\"\n", variables.join("\", \""));
    }
    for (name, value) in CONSTANTS {
        text += &format!("#define SMPI_{name} {value}\n");
    }
    for (name, variants) in ENUMS {
        text += &enumeration(name, variants);
    }
    for (name, fields) in STRUCTS {
        let field = |&(field, type_name): &(&str, &str)| {
            if STRUCTS.iter().any(|(other, _)| *other == type_name) {
                format!("    struct smpi_{} {field};\n", snake_case(type_name))
            } else {
                format!("    uint64_t {field};\n")
            }
        };
        text += &format!(
            "struct smpi_{} {{\n{}}};\n",
            snake_case(name),
            String::from_iter(fields.iter().map(field))
        );
    }
    text += "static const struct smpi_layer_name { enum smpi_layer layer; enum smpi_match match; const char *text; }\n";
    text += "__attribute__((unused)) smpi_layer_names[] = {\n";
    for (layer, way, names) in LAYER_NAMES {
        let (layer, way) = (constant("Layer", layer), constant("Match", way));
        text.extend(names.iter().map(|name| format!("    {{{layer}, {way}, \"{name}\"}},\n")));
    }
    text + "    {0, 0, NULL},\n};\n"
}

/// A C enum, numbered from 0.
pub fn enumeration(name: &str, variants: &[&str]) -> String {
    let variants = Vec::from_iter(variants.iter().map(|variant| constant(name, format_args!("{variant}"))));
    format!("enum smpi_{} {{ {} }};\n", snake_case(name), variants.join(", "))
}

/// The C name of a variant.
pub fn constant(enumeration: &str, variant: impl std::fmt::Debug) -> String {
    format!("SMPI_{}_{}", snake_case(enumeration), snake_case(&format!("{variant:?}"))).to_uppercase()
}

fn snake_case(name: &str) -> String {
    let letter = |(index, letter): (usize, char)| {
        (index > 0 && letter.is_uppercase()).then_some('_').into_iter().chain(letter.to_lowercase())
    };
    name.char_indices().flat_map(letter).collect()
}
