//! A rank's memory as its calls see it: the copies that came with the call first, and small writes held back.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use smpi_core::front_end::AddressSpace;

use crate::deferred::Deferred;
use crate::wire;

pub(crate) struct Memory {
    direct: Rc<dyn AddressSpace>,
    /// Memory as it was at the call that is being carried out. If that was queued, the rank has run on since.
    attachments: RefCell<Vec<u8>>,
    pub(crate) deferred: RefCell<Deferred>,
    pub(crate) retired: RefCell<Option<Retired>>,
}

/// The buffers of a call that the rank has left early, which are its own again.
pub(crate) struct Retired {
    /// Where it lay, and a copy. Another operation may be reading it too.
    pub(crate) operand: (u64, Vec<u8>),
    /// Neither read nor written.
    pub(crate) results: Range<u64>,
}

impl Retired {
    /// Returns whether the read is of these buffers.
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        let (start, copy) = &self.operand;
        let part =
            address.checked_sub(*start).and_then(|offset| copy.get(offset as usize..)?.get(..bytes.len()));
        part.map(|part| bytes.copy_from_slice(part)).is_some() || self.results.contains(&address)
    }
}

impl Memory {
    pub(crate) fn new(direct: Rc<dyn AddressSpace>) -> Memory {
        Memory {
            direct,
            attachments: RefCell::default(),
            deferred: RefCell::default(),
            retired: RefCell::default(),
        }
    }

    pub(crate) fn attach(&self, attachments: &[u8]) {
        attachments.clone_into(&mut self.attachments.borrow_mut());
    }

    /// What has been attached from `address` on.
    pub(crate) fn with_attached<T>(&self, address: u64, read: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let attachments = self.attachments.borrow();
        let from_address = wire::attachments(&attachments).filter(|&(start, _)| start == address);
        read(from_address.map(|(_, bytes)| bytes).max_by_key(|bytes| bytes.len())?)
    }

    /// Makes the deferred writes, which a direct read or write must come after.
    pub(crate) fn catch_up(&self) -> Result<(), u64> {
        if self.deferred.borrow().writes.is_empty() {
            return Ok(());
        }
        let writes = std::mem::take(&mut self.deferred.borrow_mut().writes);
        let runs = Vec::from_iter(wire::attachments(&writes).map(|(address, bytes)| (address, bytes.len())));
        self.direct
            .scatter(&Vec::from_iter(wire::attachments(&writes).map(|(_, bytes)| bytes)).concat(), &runs)
    }
}

impl AddressSpace for Memory {
    fn gather(&self, runs: &[(u64, usize)], bytes: &mut [u8]) -> Result<(), u64> {
        if let &[(address, length)] = runs
            && self
                .with_attached(address, |attached| attached.get(..length).map(|it| bytes.copy_from_slice(it)))
                .is_some()
        {
            return Ok(());
        }
        if let (&[(address, _)], Some(retired)) = (runs, &*self.retired.borrow())
            && retired.read(address, bytes)
        {
            return Ok(());
        }
        self.catch_up()?;
        self.direct.gather(runs, bytes)
    }

    fn scatter(&self, bytes: &[u8], runs: &[(u64, usize)]) -> Result<(), u64> {
        if let (&[(address, _)], Some(retired)) = (runs, &*self.retired.borrow())
            && retired.results.contains(&address)
        {
            return Ok(());
        }
        if !self.deferred.borrow_mut().take(bytes, runs) {
            self.catch_up()?;
            self.direct.scatter(bytes, runs)?;
            self.deferred.borrow_mut().learn(bytes, runs);
        }
        Ok(())
    }
}
