//! The collective calls that build communicators and windows.

mod agreement;
mod communicators;
mod intercommunicators;
mod topologies;
mod windows;
