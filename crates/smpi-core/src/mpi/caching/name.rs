//! The names that a program gives its communicators, datatypes and windows. A duplicate does not inherit one.

use super::Subject;
use crate::mpi::World;
use crate::{Comm, Datatype, Rank, Result, Win};

macro_rules! calls {
    ($($variant:ident: $mpi_set:literal $set:ident, $mpi_get:literal $get:ident;)*) => {
        impl Rank {$(
            #[doc = concat!("`", $mpi_set, "`. Trailing spaces are dropped.")]
            #[track_caller]
            pub fn $set(&self, object: $variant, name: &str) -> Result<()> {
                let subject = Subject::$variant(object);
                self.call(&$mpi_set, subject, |world| {
                    world.cache(subject)?.name = Some(name.trim_end_matches(' ').to_owned());
                    Ok(())
                })
            }

            #[doc = concat!("`", $mpi_get, "`: the name that was set, or else a predefined communicator's, or else none.")]
            #[track_caller]
            pub fn $get(&self, object: $variant) -> Result<Option<String>> {
                let subject = Subject::$variant(object);
                self.call(&$mpi_get, subject, |world| world.name(subject))
            }
        )*}
    };
}

calls! {
    Comm: "MPI_Comm_set_name" comm_set_name, "MPI_Comm_get_name" comm_get_name;
    Datatype: "MPI_Type_set_name" type_set_name, "MPI_Type_get_name" type_get_name;
    Win: "MPI_Win_set_name" win_set_name, "MPI_Win_get_name" win_get_name;
}

impl World {
    fn name(&mut self, subject: Subject) -> Result<Option<String>> {
        let rank = &self.ranks[self.caller() as usize];
        let predefined = match subject {
            Subject::Comm(comm) if comm == rank.world => Some("MPI_COMM_WORLD"),
            Subject::Comm(comm) if Some(comm) == rank.comm_self => Some("MPI_COMM_SELF"),
            _ => None,
        };
        let given = self.existing_cache(subject)?.and_then(|cache| cache.name.clone());
        Ok(given.or(predefined.map(str::to_owned)))
    }
}
