#!/bin/sh
# The compiler wrapper of `cargo xtask reach`. Cargo uses it for the workspace's crates alone, so dependencies are not
# built again.
#
# Counters are atomic, which makes a run several times slower. The crates that take most of the time start no thread,
# and each case has a process, so there the atomics become plain instructions.
case "${CARGO_CRATE_NAME:-}" in
    smpi_core | smpi_leakcheck) exec "$@" -C instrument-coverage -C passes=lower-atomic ;;
esac
# The core's generic and async functions are compiled in the crates that call them, so those need counters too.
case "$*" in
    *"--extern smpi_core="*) exec "$@" -C instrument-coverage ;;
    *) exec "$@" ;;
esac
