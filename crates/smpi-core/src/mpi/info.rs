//! Infos: lists of keys and values. A call copies the hints that it is given, and keeps no tie to the info.

use super::rank::ErrorsTo;
use super::{Comm, Error, Group, Rank, Result, Subject, World};
use crate::Kind;
use crate::ledger::{Holder, Ref};

/// `MPI_Info`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Info(pub(super) Ref);

impl Info {
    /// `MPI_INFO_NULL`: no hints.
    pub const NULL: Info = Info(Ref::NULL);
    /// `MPI_INFO_ENV`, which holds `maxprocs` and cannot be changed.
    pub const ENV: Info = Info(Ref::nth(Group::EMPTY_POSITION + 4));
    /// `MPI_MAX_INFO_KEY`, in bytes.
    pub const LONGEST_KEY: usize = 255;
    /// `MPI_MAX_INFO_VAL`, in bytes.
    pub const LONGEST_VALUE: usize = 1024;
}

/// Keys and values, in the order in which the keys were first set.
#[derive(Clone, Default)]
pub(crate) struct Hints(Vec<(String, String)>);

impl Hints {
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|entry| entry.0 == key).map(|entry| entry.1.as_str())
    }

    pub(crate) fn set(&mut self, key: &str, value: &str) {
        match self.0.iter_mut().find(|entry| entry.0 == key) {
            Some(entry) => value.clone_into(&mut entry.1),
            None => self.0.push((key.to_owned(), value.to_owned())),
        }
    }
}

impl Rank {
    /// `MPI_Info_create`.
    #[track_caller]
    pub fn info_create(&self) -> Result<Info> {
        self.call(&"MPI_Info_create", ErrorsTo::World, |world| Ok(world.create_info(Hints::default())))
    }

    /// `MPI_Info_dup`.
    #[track_caller]
    pub fn info_dup(&self, info: Info) -> Result<Info> {
        self.call(&"MPI_Info_dup", ErrorsTo::World, |world| {
            let hints = world.get::<Hints>(info.0)?.clone();
            Ok(world.create_info(hints))
        })
    }

    /// `MPI_Info_set`.
    #[track_caller]
    pub fn info_set(&self, info: Info, key: &str, value: &str) -> Result<()> {
        self.call(&"MPI_Info_set", ErrorsTo::World, |world| {
            let hints = world.changeable_info(info)?;
            if value.len() > Info::LONGEST_VALUE {
                return Err(Error::InfoValue);
            }
            hints.set(checked(key)?, value);
            Ok(())
        })
    }

    /// `MPI_Info_get` and `MPI_Info_get_valuelen`.
    #[track_caller]
    pub fn info_get(&self, info: Info, key: &str) -> Result<Option<String>> {
        self.call(&"MPI_Info_get", ErrorsTo::World, |world| {
            Ok(world.get::<Hints>(info.0)?.get(checked(key)?).map(str::to_owned))
        })
    }

    /// `MPI_Info_delete`.
    #[track_caller]
    pub fn info_delete(&self, info: Info, key: &str) -> Result<()> {
        self.call(&"MPI_Info_delete", ErrorsTo::World, |world| {
            let (Hints(entries), key) = (world.changeable_info(info)?, checked(key)?);
            entries.remove(entries.iter().position(|entry| entry.0 == key).ok_or(Error::InfoNoKey)?);
            Ok(())
        })
    }

    /// `MPI_Info_get_nkeys` and `MPI_Info_get_nthkey`: every key, in order.
    #[track_caller]
    pub fn info_keys(&self, info: Info) -> Result<Vec<String>> {
        self.call(&"MPI_Info_get_nkeys", ErrorsTo::World, |world| {
            Ok(world.get::<Hints>(info.0)?.0.iter().map(|entry| entry.0.clone()).collect())
        })
    }

    /// `MPI_Info_free`.
    #[track_caller]
    pub fn info_free(&self, info: Info) -> Result<()> {
        self.call(&"MPI_Info_free", ErrorsTo::World, |world| {
            world.check_free::<Hints>(info.0)?;
            world.release(Kind::Info, info.0);
            Ok(())
        })
    }

    /// `MPI_Comm_set_info`. Hints that `info` does not name stay. None changes what the simulator does.
    #[track_caller]
    pub fn comm_set_info(&self, comm: Comm, info: Info) -> Result<()> {
        self.call(&"MPI_Comm_set_info", comm, |world| {
            let given = world.hints_in(info)?;
            let hints = &mut world.cache(Subject::Comm(comm))?.hints;
            given.0.iter().for_each(|(key, value)| hints.set(key, value));
            Ok(())
        })
    }

    /// `MPI_Comm_get_info`: a new info, for [`Rank::info_free`].
    #[track_caller]
    pub fn comm_get_info(&self, comm: Comm) -> Result<Info> {
        self.call(&"MPI_Comm_get_info", comm, |world| {
            let hints = world.hints_of(Subject::Comm(comm))?;
            Ok(world.create_info(hints))
        })
    }
}

impl World {
    pub(super) fn predefine_environment(&mut self, ranks: usize) {
        let created = self.create(Hints(vec![("maxprocs".to_owned(), ranks.to_string())]), Holder::Permanent);
        debug_assert_eq!(Info(created), Info::ENV);
    }

    /// A copy of what `info` holds, which may be null.
    pub(crate) fn hints_in(&mut self, info: Info) -> Result<Hints> {
        if info == Info::NULL { Ok(Hints::default()) } else { self.get::<Hints>(info.0).cloned() }
    }

    pub(crate) fn hints_of(&mut self, subject: Subject) -> Result<Hints> {
        Ok(self.existing_cache(subject)?.map(|cache| cache.hints.clone()).unwrap_or_default())
    }

    pub(crate) fn give_hints(&mut self, subject: Subject, hints: Hints) -> Result<()> {
        if !hints.0.is_empty() {
            self.cache(subject)?.hints = hints;
        }
        Ok(())
    }

    pub(super) fn create_info(&mut self, hints: Hints) -> Info {
        Info(self.create(hints, Holder::Program))
    }

    fn changeable_info(&mut self, info: Info) -> Result<&mut Hints> {
        if info == Info::ENV { Err(Error::Info) } else { self.get(info.0) }
    }
}

fn checked(key: &str) -> Result<&str> {
    if (1..=Info::LONGEST_KEY).contains(&key.len()) { Ok(key) } else { Err(Error::InfoKey) }
}
