//! What travels between the sides of a window: operations, and the signals of epochs.
//!
//! A transit crosses the network, takes effect after all that its origin sent to that target before, and crosses
//! back if it has an answer. Until then it holds its datatypes, op and staging buffers.

use super::Win;
use crate::ledger::{Holder, ObjectId, Origin, Ref};
use crate::mpi::World;
use crate::mpi::flow_control::{Charge, Pair};
use crate::mpi::layout::Primitive;
use crate::mpi::memory::{Block, LARGEST_BLOCK};
use crate::mpi::predefined_ops::Predefined;
use crate::mpi::world::Due;
use crate::{Buf, Error, Kind, Op, Result};

pub(crate) struct Transit {
    own: Ref,
    from: End,
    to: End,
    action: Action,
    leg: Leg,
    payload: Option<Ref>,
    answer: Option<Ref>,
    /// The program's request, for `MPI_Rput` and its kin.
    request: Option<ObjectId>,
    charge: Charge,
    /// Of its payload and its answer.
    data_bytes: u64,
}

#[derive(Clone, Copy)]
struct End {
    side: ObjectId,
    rank: usize,
    world_rank: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Leg {
    Out,
    /// At the target, behind earlier transits.
    Queued,
    Back,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Post,
    Complete,
    RoundTrip,
    Update(Update),
}

#[derive(Clone, Copy)]
pub(super) struct Update {
    /// In the target's memory.
    pub(super) at: Buf,
    pub(super) effect: Effect,
    pub(super) sent: Option<Buf>,
    pub(super) fetched: Option<Buf>,
    pub(super) op: Option<Op>,
}

/// What the payload does to the target. An empty one does nothing.
#[derive(Clone, Copy)]
pub(super) enum Effect {
    Replace,
    Combine(Predefined, Primitive),
    /// The payload is the new value, then the expected one.
    Swap,
}

impl World {
    pub(super) fn signal(&mut self, win: Win, target: usize, action: Action) -> Result<()> {
        self.launch(win, target, action, Vec::new(), None)
    }

    pub(super) fn launch(
        &mut self,
        win: Win,
        target: usize,
        mut action: Action,
        payload: Vec<u8>,
        request: Option<ObjectId>,
    ) -> Result<()> {
        let rank = self.window(win)?.rank;
        let (from, to, bytes) = (self.end(win, rank)?, self.end(win, target)?, payload.len());
        let answer_bytes = match action {
            Action::Update(Update { at, fetched: Some(_), .. }) => at.bytes().min(LARGEST_BLOCK as usize),
            _ => 0,
        };
        let data_bytes = (bytes + answer_bytes) as u64;
        let (own, id) = self.create_holding(Holder::Transfer, |world, transit| {
            if let Action::Update(Update { at, sent, fetched, op, .. }) = &mut action {
                for buf in [Some(at), sent.as_mut(), fetched.as_mut()].into_iter().flatten() {
                    *buf = buf.typed(buf.count(), world.use_datatype(buf.datatype(), transit)?);
                }
                *op = op.map(|op| world.use_op(op, transit)).transpose()?;
            }
            let payload = (bytes > 0).then(|| world.stage(payload, transit));
            Ok(Box::new(Transit {
                own: Ref::NULL,
                from,
                to,
                action,
                leg: Leg::Out,
                payload,
                answer: None,
                request,
                charge: Charge::None,
                data_bytes,
            }))
        })?;
        let charge = self.charge(self.tasks.current, Pair(from.world_rank, to.world_rank), data_bytes);
        let transit = self.transit(id)?;
        (transit.own, transit.charge) = (own, charge);
        let window = self.window(win)?;
        window.unapplied.entry(target).or_default().push_back(id);
        *window.incomplete.entry(target).or_default() += 1;
        self.travel(id, from, to, bytes);
        Ok(())
    }

    /// A transit has crossed the network. `None` if a side of its window is gone.
    pub(crate) fn transit_arrived(&mut self, id: ObjectId) -> Option<()> {
        let transit = self.transit(id).ok()?;
        let (from, to) = (transit.from, transit.to);
        if std::mem::replace(&mut transit.leg, Leg::Queued) == Leg::Back {
            let delivered = self.deliver_answer(id);
            return self.end_transit(id, delivered).ok();
        }
        while let Some(&next) = self.side_by_id(from.side).ok()?.unapplied.get(&to.rank)?.front()
            && self.transit(next).ok()?.leg == Leg::Queued
        {
            self.side_by_id(from.side).ok()?.unapplied.get_mut(&to.rank)?.pop_front();
            match self.take_effect(next) {
                Ok(Some(answer)) => self.send_back(next, answer).ok()?,
                ended => self.end_transit(next, ended.map(drop)).ok()?,
            }
        }
        Some(())
    }

    pub(crate) fn destroy_transit(&mut self, transit: &Transit) {
        if let Action::Update(Update { at, sent, fetched, op, .. }) = transit.action {
            for buf in [Some(at), sent, fetched].into_iter().flatten() {
                self.release(Kind::Datatype, buf.datatype().reference);
            }
            self.release(Kind::Op, op.map(|op| op.reference));
        }
        self.release(Kind::Buffer, transit.payload);
        self.release(Kind::Buffer, transit.answer);
    }

    /// Acts at the target, and returns the answer if there is one.
    fn take_effect(&mut self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        let &mut Transit { from, to, action, payload, .. } = self.transit(id)?;
        self.act_as(id, to);
        self.wake_watchers(to.side);
        let target = self.side_by_id(to.side)?;
        match action {
            Action::Post => drop(target.posted.insert(from.rank)),
            Action::Complete => {
                if let Some(exposure) = &mut target.exposure {
                    exposure.origins.remove(&from.rank);
                }
            }
            Action::RoundTrip => return Ok(Some(Vec::new())),
            Action::Update(update) => return self.update(update, payload),
        }
        Ok(None)
    }

    fn update(
        &mut self,
        Update { at, effect, fetched, .. }: Update,
        payload: Option<Ref>,
    ) -> Result<Option<Vec<u8>>> {
        let mut new = self.take_staged(payload)?;
        let needs_old = fetched.is_some() || !matches!(effect, Effect::Replace);
        let old = if needs_old { self.pack(at)? } else { Vec::new() };
        match effect {
            Effect::Replace => {}
            Effect::Combine(op, primitive) => op.apply(primitive, &old, &mut new).ok_or(Error::Op)?,
            Effect::Swap => new.truncate(if new.ends_with(&old) { old.len() } else { 0 }),
        }
        if !new.is_empty() {
            self.unpack(&new, at)?;
        }
        Ok(fetched.map(|_| old))
    }

    fn send_back(&mut self, id: ObjectId, answer: Vec<u8>) -> Result<()> {
        let (&mut Transit { from, to, .. }, bytes) = (self.transit(id)?, answer.len());
        self.act_as(id, from);
        let answer = (bytes > 0).then(|| self.stage(answer, Holder::Object(id, Kind::Request)));
        let transit = self.transit(id)?;
        (transit.leg, transit.answer) = (Leg::Back, answer);
        self.travel(id, to, from, bytes);
        Ok(())
    }

    fn deliver_answer(&mut self, id: ObjectId) -> Result<()> {
        let &mut Transit { from, action, answer, .. } = self.transit(id)?;
        let Action::Update(Update { fetched: Some(fetched), .. }) = action else { return Ok(()) };
        self.act_as(id, from);
        let answer = self.take_staged(answer)?;
        self.unpack(&answer, fetched)
    }

    fn end_transit(&mut self, id: ObjectId, result: Result<()>) -> Result<()> {
        let &mut Transit { own, from, to, request, charge, data_bytes, .. } = self.transit(id)?;
        self.discharge(charge, Pair(from.world_rank, to.world_rank), data_bytes);
        self.release(Kind::Request, own);
        let origin = self.side_by_id(from.side)?;
        let left = origin.incomplete.entry(to.rank).or_insert(1);
        *left -= 1;
        if *left == 0 {
            origin.incomplete.remove(&to.rank);
            origin.unapplied.remove(&to.rank);
        }
        match request {
            Some(request) => self.complete_with(request, result),
            None => origin.error = origin.error.or(result.err()),
        }
        self.wake_watchers(from.side);
        Ok(())
    }

    fn travel(&mut self, id: ObjectId, from: End, to: End, bytes: usize) {
        self.traffic.messages += 1;
        self.traffic.message_bytes = self.traffic.message_bytes.saturating_add(bytes as u64);
        let hosts = [from, to].map(|end| self.ranks[end.world_rank as usize].host);
        if self.engine.transfer(hosts[0], hosts[1], bytes as u64, Due::TransitArrived(id)).is_err() {
            self.halt_without_route(id, hosts);
        }
    }

    /// Makes what follows the doing of the call that started the transit, in the memory of the rank at `end`.
    fn act_as(&mut self, id: ObjectId, end: End) {
        self.ledger.origin =
            Origin { rank: end.world_rank, ..self.ledger.origin_of(id).unwrap_or(self.ledger.origin) };
    }

    fn take_staged(&mut self, staging: Option<Ref>) -> Result<Vec<u8>> {
        staging.map_or(Ok(Vec::new()), |staging| Ok(std::mem::take(&mut self.get::<Block>(staging)?.bytes)))
    }

    fn end(&mut self, win: Win, rank: usize) -> Result<End> {
        Ok(End { side: self.side_id(win, rank)?, rank, world_rank: self.member(win, rank)? })
    }

    fn transit(&mut self, id: ObjectId) -> Result<&mut Transit> {
        self.state_mut::<Box<Transit>>(id).map(|transit| &mut **transit).ok_or(Error::Request)
    }
}
