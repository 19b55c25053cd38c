//! A deterministic MPI simulator.

#![forbid(unsafe_code)]
