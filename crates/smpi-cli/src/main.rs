//! The `smpi` command.

fn main() {}
