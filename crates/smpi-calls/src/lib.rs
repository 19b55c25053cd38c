//! The table of MPI's C functions: the only description of what a call creates, frees, completes, reads and writes.
//!
//! [`functions`] gives the table as data, and [`generate`] writes the simulator's `mpi.h` and stubs from it. The build
//! script turns it into [`Call`], so that a `match` with no arm for a simulated function does not compile:
//!
//! ```
//! use smpi_calls::{Call, MOST_ARGUMENTS, chapter::Groups, functions};
//!
//! let number = functions().iter().position(|function| function.name == "MPI_Group_size").unwrap();
//! let mut words = [0; MOST_ARGUMENTS];
//! words[..2].copy_from_slice(&[7, 0x1000]);
//! let Some(Call::Groups(Groups::GroupSize(args))) = Call::decode(number, &words) else { panic!() };
//! assert_eq!((args.group.0, args.size.address), (7, 0x1000));
//! ```
//!
//! Build scripts use this crate, so it depends on no other.

#![forbid(unsafe_code)]

mod argument;
pub mod constants;
pub mod generate;
mod kind;
mod table;

pub use argument::{
    Buffer, CountedBuffer, DisplacedBuffer, Form, Integers, MOST_ARGUMENTS, Pointer, SeparateBuffer,
    StatusFields, handle,
};
pub use kind::Kind;
pub use table::{Data, Effect, Function, Parameter, Role, Shape, Step, functions};

include!(concat!(env!("OUT_DIR"), "/call.rs"));
