//! Keeps the tables of docs/collectives.md the same as the registry.

use std::fmt::Write;

use super::registry::Body;
use crate::collective::Collective;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/collectives.md");
const MARKER: &str = "<!-- The rest is generated from the registry. -->\n";

#[test]
fn the_docs_list_every_algorithm() {
    let page = std::fs::read_to_string(PATH).unwrap();
    let (prose, listed) = page.split_once(MARKER).unwrap();
    // As for snapshots, so that one command accepts all that a new entry changes.
    if std::env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
        return std::fs::write(PATH, [prose, MARKER, &tables()].concat()).unwrap();
    }
    assert!(listed == tables(), "docs/collectives.md is stale; run `INSTA_UPDATE=always cargo test coll`");
}

fn tables() -> String {
    let mut text = String::new();
    for collective in Collective::ALL {
        writeln!(
            text,
            "\n### {}\n\n| Name | Pattern | Needs (else runs) |\n|---|---|---|",
            collective.name()
        )
        .unwrap();
        for algorithm in collective.algorithms() {
            let pattern = match algorithm.body {
                Body::Alias(original) => format!("Another name for `{original}`"),
                _ if algorithm.is_node_aware => format!("{}. Node-aware", algorithm.pattern()),
                _ => algorithm.pattern().to_owned(),
            };
            let needs =
                algorithm.needs.iter().map(|(need, fallback)| format!("{} (`{fallback}`)", need.text()));
            writeln!(text, "| `{}` | {pattern} | {} |", algorithm.name(), Vec::from_iter(needs).join("; "))
                .unwrap();
        }
    }
    text
}
