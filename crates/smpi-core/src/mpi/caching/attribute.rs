//! Attributes: set, got, copied by a dup, and deleted with one callback each.
//!
//! A callback may change any attribute or free the object, so each is looked up afresh after one has run.

use super::keyval::Key;
use super::{Keyval, KeyvalState, Subject};
use crate::ledger::{ObjectId, Ref};
use crate::mpi::World;
use crate::mpi::front_end::FrontEnd;
use crate::{Comm, Datatype, Error, Kind, Rank, Result, Win};

#[derive(Clone, Copy)]
pub(super) struct Attribute {
    keyval: Keyval,
    /// Its own reference to the key.
    pub(super) held: Ref,
    value: u64,
    /// Whether its delete callback is running, which must not run itself again.
    is_being_deleted: bool,
}

macro_rules! calls {
    ($($variant:ident: $mpi_set:literal $set:ident, $mpi_get:literal $get:ident, $mpi_delete:literal $delete:ident;)*) => {
        impl Rank {$(
            #[doc = concat!("`", $mpi_set, "`. An earlier value is deleted first.")]
            #[track_caller]
            pub fn $set(&self, object: $variant, keyval: Keyval, value: u64) -> Result<()> {
                let subject = Subject::$variant(object);
                self.call_unborrowed(&$mpi_set, subject, || self.at_once(self.set_attribute(subject, keyval, value)))
            }

            #[doc = concat!("`", $mpi_get, "`.")]
            #[track_caller]
            pub fn $get(&self, object: $variant, keyval: Keyval) -> Result<Option<u64>> {
                let subject = Subject::$variant(object);
                self.call(&$mpi_get, subject, |world| world.attribute_value(subject, keyval))
            }

            #[doc = concat!("`", $mpi_delete, "`. If the callback fails, the attribute stays.")]
            #[track_caller]
            pub fn $delete(&self, object: $variant, keyval: Keyval) -> Result<()> {
                let subject = Subject::$variant(object);
                self.call_unborrowed(&$mpi_delete, subject, || self.at_once(self.delete_attribute(subject, keyval)))
            }
        )*}

        impl FrontEnd<'_> {$(
            #[doc = concat!("As [`Rank::", stringify!($set), "`], but the callback may block.")]
            pub async fn $set(&self, object: $variant, keyval: Keyval, value: u64) -> Result<()> {
                let subject = Subject::$variant(object);
                self.0.call_with_callbacks(&$mpi_set, subject, self.0.set_attribute(subject, keyval, value)).await
            }

            #[doc = concat!("As [`Rank::", stringify!($delete), "`], but the callback may block.")]
            pub async fn $delete(&self, object: $variant, keyval: Keyval) -> Result<()> {
                let subject = Subject::$variant(object);
                self.0.call_with_callbacks(&$mpi_delete, subject, self.0.delete_attribute(subject, keyval)).await
            }
        )*}
    };
}

calls! {
    Comm: "MPI_Comm_set_attr" comm_set_attr, "MPI_Comm_get_attr" comm_get_attr,
        "MPI_Comm_delete_attr" comm_delete_attr;
    Datatype: "MPI_Type_set_attr" type_set_attr, "MPI_Type_get_attr" type_get_attr,
        "MPI_Type_delete_attr" type_delete_attr;
    Win: "MPI_Win_set_attr" win_set_attr, "MPI_Win_get_attr" win_get_attr,
        "MPI_Win_delete_attr" win_delete_attr;
}

impl Rank {
    /// Gives `copy` the attributes that the copy callbacks of `original` ask for. After an error it has none.
    pub(crate) async fn copy_attributes(&self, original: Subject, copy: Subject) -> Result<()> {
        let keyvals: Vec<_> = self.state().attributes(original)?.iter().map(|found| found.keyval).collect();
        for keyval in keyvals {
            if let Err(error) = self.copy_attribute(original, copy, keyval).await {
                return self.discard_attributes(copy).await.or(Ok(())).and(Err(error));
            }
        }
        Ok(())
    }

    /// Deletes every attribute, the latest first, as far as the first callback that fails.
    pub(crate) async fn delete_attributes(&self, subject: Subject) -> Result<()> {
        while let Some(keyval) = self.latest_keyval(subject)? {
            self.delete_attribute(subject, keyval).await?;
        }
        Ok(())
    }

    /// As `delete_attributes`, for an object that ends whether or not its callbacks fail.
    pub(crate) async fn discard_attributes(&self, subject: Subject) -> Result<()> {
        let mut result = Ok(());
        while let Some(keyval) = self.latest_keyval(subject)? {
            result = result.and(self.delete_attribute(subject, keyval).await);
            self.state().remove_attribute(subject, keyval)?;
        }
        result
    }

    async fn set_attribute(&self, subject: Subject, keyval: Keyval, value: u64) -> Result<()> {
        let (handle, _) = self.state().check_keyval(subject, keyval)?;
        self.state().resolve::<KeyvalState>(handle)?;
        let replaced = self.run_delete_callback(subject, keyval).await?;
        let mut world = self.state();
        // The callback may have freed the key, which the old attribute has kept alive.
        let existing = world.attribute(subject, keyval)?.map(|found| found.held).filter(|_| replaced);
        world.put_attribute(subject, keyval, existing.unwrap_or(handle), value)
    }

    async fn delete_attribute(&self, subject: Subject, keyval: Keyval) -> Result<()> {
        if self.run_delete_callback(subject, keyval).await? {
            self.state().remove_attribute(subject, keyval)?;
        }
        Ok(())
    }

    /// Returns whether there was an attribute to run it for.
    async fn run_delete_callback(&self, subject: Subject, keyval: Keyval) -> Result<bool> {
        let callbacks = self.callbacks(subject, keyval)?;
        let value = match self.state().attribute(subject, keyval)? {
            Some(attribute) if !attribute.is_being_deleted => {
                attribute.is_being_deleted = true;
                attribute.value
            }
            _ => return Ok(false),
        };
        let result = (callbacks.delete)(self.clone(), subject, keyval, value).await;
        if let Some(attribute) = self.state().attribute(subject, keyval)? {
            attribute.is_being_deleted = false;
        }
        result.map(|()| true)
    }

    async fn copy_attribute(&self, original: Subject, copy: Subject, keyval: Keyval) -> Result<()> {
        let Some(attribute) = self.state().attribute(original, keyval)?.copied() else { return Ok(()) };
        let callbacks = self.callbacks(original, keyval)?;
        let value = (callbacks.copy)(self.clone(), original, keyval, attribute.value).await?;
        value.map_or(Ok(()), |value| self.state().put_attribute(copy, keyval, attribute.held, value))
    }

    fn callbacks(&self, subject: Subject, keyval: Keyval) -> Result<KeyvalState> {
        let mut world = self.state();
        let (_, object) = world.check_keyval(subject, keyval)?;
        world.state::<KeyvalState>(object).cloned().ok_or(Error::Keyval)
    }

    fn latest_keyval(&self, subject: Subject) -> Result<Option<Keyval>> {
        let mut world = self.state();
        Ok(world.attributes(subject)?.iter().rfind(|found| !found.is_being_deleted).map(|found| found.keyval))
    }
}

impl World {
    pub(crate) fn has_attributes(&mut self, subject: Subject) -> bool {
        let is_settled = |attribute: &Attribute| !attribute.is_being_deleted;
        self.attributes(subject).is_ok_and(|attributes| attributes.iter().any(is_settled))
    }

    fn attributes(&mut self, subject: Subject) -> Result<&mut [Attribute]> {
        Ok(self.existing_cache(subject)?.map_or(&mut [], |cache| &mut cache.attributes))
    }

    fn attribute(&mut self, subject: Subject, keyval: Keyval) -> Result<Option<&mut Attribute>> {
        Ok(self.attributes(subject)?.iter_mut().find(|attribute| attribute.keyval == keyval))
    }

    fn attribute_value(&mut self, subject: Subject, keyval: Keyval) -> Result<Option<u64>> {
        let value = self.attribute(subject, keyval)?.map(|attribute| attribute.value);
        match (subject, keyval.0) {
            (Subject::Comm(_), Key::Constant(_, value)) => Ok(Some(value)),
            (Subject::Comm(_), Key::UniverseSize) => Ok(Some(self.ranks.len() as u64)),
            _ => self.check_keyval(subject, keyval).map(|_| value),
        }
    }

    /// Checks that the key is the program's own, still exists, and is for objects like `subject`.
    fn check_keyval(&mut self, subject: Subject, keyval: Keyval) -> Result<(Ref, ObjectId)> {
        self.existing_cache(subject)?;
        let Key::Created { handle, object } = keyval.0 else { return Err(Error::Keyval) };
        match self.state::<KeyvalState>(object) {
            Some(state) if state.kind == subject.kind() => Ok((handle, object)),
            Some(_) => Err(Error::Keyval),
            None => self.resolve::<KeyvalState>(handle).and(Err(Error::Keyval)),
        }
    }

    /// Adds an attribute, in place of any with the same key. `key` is a live reference to that key.
    fn put_attribute(&mut self, subject: Subject, keyval: Keyval, key: Ref, value: u64) -> Result<()> {
        self.existing_cache(subject)?;
        let held = self.acquire::<KeyvalState>(key, self.cache_holder(subject))?;
        self.remove_attribute(subject, keyval)?;
        self.cache(subject)?.attributes.push(Attribute { keyval, held, value, is_being_deleted: false });
        Ok(())
    }

    fn remove_attribute(&mut self, subject: Subject, keyval: Keyval) -> Result<()> {
        let attributes = &mut self.cache(subject)?.attributes;
        let position = attributes.iter().position(|attribute| attribute.keyval == keyval);
        let held = position.map(|position| attributes.remove(position).held);
        self.release(Kind::Keyval, held);
        Ok(())
    }
}
