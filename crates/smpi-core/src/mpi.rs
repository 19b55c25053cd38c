//! MPI's objects and the calls on them, a module per chapter of the standard.
//!
//! [`World`] is a plain state machine that never waits. [`Rank`] is the thin async API over it. A chapter's
//! file holds its object's state, the `World` methods that work on it and the `Rank` methods that users call.

mod allocation;
mod array;
mod attached_buffer;
mod buf;
mod caching;
mod callback;
mod comm;
mod completion;
mod datatype;
mod deadlock;
mod errhandler;
mod error;
mod generalized;
mod group;
mod info;
mod intercomm;
mod layout;
mod lifecycle;
mod matching;
mod memory;
mod message;
mod op;
mod ownership;
mod point_to_point;
mod polling;
mod predefined_ops;
mod rank;
mod request;
mod schedule;
mod task;
mod topology;
mod world;

pub use array::Array;
pub use attached_buffer::BSEND_OVERHEAD;
pub use buf::Buf;
pub use caching::Keyval;
pub(crate) use caching::Subject;
pub use comm::Comm;
pub(crate) use comm::{Channel, CommState};
pub use completion::{Failed, Status};
pub use datatype::{Combiner, Contents, Datatype, Distribution, Element, Order};
pub use errhandler::Errhandler;
pub use error::{Error, Result};
pub use group::{Comparison, Group};
pub(crate) use group::{GroupState, Members};
pub(crate) use info::Hints;
pub use info::Info;
pub use intercomm::ROOT;
pub(crate) use memory::{Access, LARGEST_MESSAGE};
pub use message::Message;
pub use op::Op;
pub(crate) use point_to_point::Target;
pub use point_to_point::{ANY_SOURCE, ANY_TAG, PROC_NULL, SendMode};
pub(crate) use polling::Poller;
pub use rank::Rank;
pub use request::Request;
pub(crate) use request::{Delivery, Operation, RequestState};
pub(crate) use schedule::Schedule;
pub(crate) use task::TaskFuture;
pub(crate) use topology::{Grid, Neighborhood, Shape, graph_size};
pub use topology::{Neighbors, Topology};
pub use world::Traffic;
pub(crate) use world::{Halt, World};
