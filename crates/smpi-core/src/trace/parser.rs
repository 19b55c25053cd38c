//! Reads and validates the arguments of one line: the kinds of field, and the point-to-point actions.

use super::fields::{self, Fields, quote};
use super::table::{self, Row};
use super::{Action, CollectiveTag, Dialect, Elements, Gap, Peer, RequestKey, SendMode, Tag, TypeCode};

/// The error is a cause, to which the reader adds file and line.
pub(super) type Parsed<T> = Result<T, String>;

const NULL_PEER: i64 = -666;
const ANY_SOURCE: i64 = -555;
const ANY_TAG: i64 = -444;
/// What the recorder writes for a peer that is no rank, whether null or any.
const UNDEFINED_PEER: i64 = -333;
const MAX_TAG: i64 = i32::MAX as i64;
const MAX_BYTES: u64 = i64::MAX as u64;

pub(super) struct Parser<'a> {
    pub(super) fields: Fields<'a>,
    pub(super) rank: u32,
    pub(super) ranks: u32,
    pub(super) dialect: Dialect,
    /// Changed by `init`.
    pub(super) default_type: TypeCode,
    /// Set by `location`.
    pub(super) location: Option<(&'a [u8], u64)>,
    /// How a `wait` writes rank 0. `None` leaves its ranks as they are written.
    pub(super) first_rank: &'a dyn Fn() -> Option<u32>,
}

impl<'a> Parser<'a> {
    /// Parses what follows the rank.
    #[inline]
    pub(super) fn action(&mut self) -> Parsed<Action> {
        let name = self.fields.next().ok_or("the line has a rank but no action")?;
        let row = table::find(name).ok_or_else(|| table::unknown_action(name))?;
        let arguments = self.fields.0;
        (row.parse)(self).map_err(|cause| self.explain(row, Fields(arguments), &cause))
    }

    #[cold]
    fn explain(&mut self, row: &Row, arguments: Fields<'a>, cause: &str) -> String {
        let Row { name, usage, parse } = row;
        let usage = match (self.dialect, *usage) {
            (Dialect::Tagless, "SRC DST TAG") => String::new(),
            (Dialect::Tagless, usage) => format!(" {}", usage.replace(" TAG COUNT", " COUNT")),
            (Dialect::Tagged, usage) => format!(" {usage}"),
        };
        let ranks = if usage.contains('×') { format!(", with N = {}", self.ranks) } else { String::new() };
        let (dialect, hint) = match self.dialect {
            Dialect::Tagged => {
                (Dialect::Tagless, "; the line fits the older dialect, which `--dialect tagless` reads")
            }
            Dialect::Tagless => {
                (Dialect::Tagged, "; the line fits the tagged dialect, so try without `--dialect tagless`")
            }
        };
        // The tagless dialect takes any number for a type, which is no sign that a line is written in it.
        let fits_other =
            !cause.contains("datatype") && parse(&mut Parser { fields: arguments, dialect, ..*self }).is_ok();
        format!("{cause} (usage: {name}{usage}{ranks}){}", if fits_other { hint } else { "" })
    }

    pub(super) fn init(&mut self) -> Action {
        self.default_type = if self.fields.at_end() { TypeCode::BYTE } else { TypeCode::DOUBLE };
        Action::Init
    }

    pub(super) fn location(&mut self) -> Parsed<Action> {
        self.location = Some((self.field("FILE")?, self.count("LINE")?));
        Ok(Action::Nothing)
    }

    pub(super) fn send(&mut self, mode: SendMode, blocking: bool) -> Parsed<Action> {
        let peer = self.destination()?;
        let tag = send_tag(self.message_tag()?)?;
        let count = self.count("COUNT")?;
        let datatype = self.datatype("TYPE")?;
        self.end_of_tagless_line()?;
        check_size(count, datatype, u32::from(peer != Peer::Null))?;
        Ok(Action::Send { mode, blocking, peer, tag, count, datatype })
    }

    pub(super) fn receive(&mut self, blocking: bool) -> Parsed<Action> {
        let source = self.integer("SRC")?;
        let peer = self.source(source)?;
        let tag = receive_tag(self.message_tag()?)?;
        let count = match self.fields.digits() {
            None if self.fields.clone().next().and_then(fields::parse).is_some_and(is_unknown_count) => {
                self.fields.next();
                None
            }
            None => Some(self.count("COUNT")?),
            count => count,
        };
        let datatype = self.datatype("TYPE")?;
        self.end_of_tagless_line()?;
        check_size(count.unwrap_or(1), datatype, u32::from(peer != Peer::Null))?;
        // A blocking receive from `MPI_PROC_NULL` is not recorded at all.
        let gap = (source == UNDEFINED_PEER && !blocking).then_some(Gap::NullOrAny);
        Ok(Action::Receive { blocking, peer, tag, count, datatype, gap })
    }

    pub(super) fn send_receive(&mut self) -> Parsed<Action> {
        let (send_count, destination) = (self.count("SCOUNT")?, self.destination()?);
        let (receive_count, source) = (self.count("RCOUNT")?, self.integer("SRC")?);
        let source = self.source(source)?;
        let (send_type, receive_type) = (self.required_datatype("STYPE")?, self.required_datatype("RTYPE")?);
        check_size(send_count, send_type, u32::from(destination != Peer::Null))?;
        check_size(receive_count, receive_type, u32::from(source != Peer::Null))?;
        Ok(Action::SendReceive { destination, send_count, send_type, source, receive_count, receive_type })
    }

    /// The recorder writes the destination of a persistent request, and its size in bytes.
    pub(super) fn start(&mut self) -> Parsed<Action> {
        let peer = self.destination()?;
        let (tag, count) = (self.integer("TAG")?, self.count("BYTES")?);
        let (blocking, datatype) = (false, TypeCode::BYTE);
        if peer == Peer::Rank(self.rank) {
            let (tag, gap) = (receive_tag(tag)?, Some(Gap::Source));
            return Ok(Action::Receive { blocking, peer: Peer::Any, tag, count: Some(count), datatype, gap });
        }
        Ok(Action::Send { mode: SendMode::Standard, blocking, peer, tag: send_tag(tag)?, count, datatype })
    }

    pub(super) fn request_key(&mut self) -> Parsed<RequestKey> {
        if self.dialect == Dialect::Tagless {
            return self.end_of_tagless_line().map(|()| RequestKey::Newest);
        }
        let (source, destination, tag) = (self.integer("SRC")?, self.integer("DST")?, self.integer("TAG")?);
        // The peers recorded for a collective's request mean nothing.
        if tag < 0
            && let Some(collective) = CollectiveTag::from_recorded(tag)
        {
            return Ok(RequestKey::Collective(collective));
        }
        let first_rank = (self.first_rank)();
        let peer = |what, number: i64| match (u32::try_from(number), first_rank) {
            (Ok(written), None) => Ok(Peer::Rank(written)),
            (Ok(written), Some(1)) if (1..=self.ranks).contains(&written) => Ok(Peer::Rank(written - 1)),
            (Ok(_), Some(1)) => {
                Err(format!("{what} {number} is out of range: waits name ranks 1 to {}", self.ranks))
            }
            _ => self.peer_or_null(what, number),
        };
        let source = if source < 0 { self.source(source)? } else { peer("SRC", source)? };
        let destination = peer("DST", destination)?;
        Ok(RequestKey::Message { source, destination, tag: receive_tag(tag)? })
    }

    #[inline]
    fn message_tag(&mut self) -> Parsed<i64> {
        if self.dialect == Dialect::Tagless { Ok(0) } else { self.integer("TAG") }
    }

    /// A further field would mean that the line has a tag after all.
    #[inline]
    fn end_of_tagless_line(&mut self) -> Parsed<()> {
        if self.dialect == Dialect::Tagless { self.end_of_line() } else { Ok(()) }
    }

    pub(super) fn end_of_line(&mut self) -> Parsed<()> {
        self.fields.next().map_or(Ok(()), |field| Err(format!("too many arguments, from {}", quote(field))))
    }

    #[inline]
    fn destination(&mut self) -> Parsed<Peer> {
        let number = self.integer("DST")?;
        self.peer_or_null("DST", number)
    }

    #[inline]
    fn source(&self, number: i64) -> Parsed<Peer> {
        if matches!(number, ANY_SOURCE | UNDEFINED_PEER) {
            Ok(Peer::Any)
        } else {
            self.peer_or_null("SRC", number)
        }
    }

    #[inline]
    fn peer_or_null(&self, what: &str, number: i64) -> Parsed<Peer> {
        if matches!(number, NULL_PEER | UNDEFINED_PEER) {
            Ok(Peer::Null)
        } else {
            self.rank_in_range(what, number).map(Peer::Rank)
        }
    }

    #[inline]
    pub(super) fn rank_in_range(&self, what: &str, number: i64) -> Parsed<u32> {
        let rank = u32::try_from(number).ok().filter(|&rank| rank < self.ranks);
        rank.ok_or_else(|| {
            format!("{what} {number} is out of range: the run has ranks 0 to {}", self.ranks - 1)
        })
    }

    #[inline]
    pub(super) fn datatype(&mut self, what: &str) -> Parsed<TypeCode> {
        if self.fields.at_end() { Ok(self.default_type) } else { self.required_datatype(what) }
    }

    fn required_datatype(&mut self, what: &str) -> Parsed<TypeCode> {
        let code = self.integer(what)?;
        if self.dialect == Dialect::Tagless && !(0..=6).contains(&code) {
            return Ok(self.default_type);
        }
        TypeCode::from_code(code).ok_or_else(|| format!("unknown datatype code {code}"))
    }

    #[inline(always)]
    pub(super) fn integer(&mut self, what: &str) -> Parsed<i64> {
        match self.fields.digits() {
            Some(value) => Ok(value as i64),
            None => self.spelled_integer(what),
        }
    }

    /// A count may be written as a float, and is then truncated.
    #[inline(always)]
    pub(super) fn count(&mut self, what: &str) -> Parsed<u64> {
        self.fields.digits().map_or_else(|| self.spelled_count(what), Ok)
    }

    #[inline(always)]
    pub(super) fn amount(&mut self, what: &str) -> Parsed<f64> {
        self.fields.digits().map_or_else(|| self.spelled_amount(what), |value| Ok(value as i64 as f64))
    }

    fn spelled_integer(&mut self, what: &str) -> Parsed<i64> {
        let field = self.field(what)?;
        fields::parse(field).ok_or_else(|| format!("{what} must be a decimal integer, not {}", quote(field)))
    }

    fn spelled_count(&mut self, what: &str) -> Parsed<u64> {
        let field = self.fields.clone().next().unwrap_or_default();
        let amount = self.spelled_amount(what)?;
        let count = fields::parse(field).unwrap_or(amount as u64);
        if count > MAX_BYTES {
            return Err(format!("{what} {} is past the limit of {MAX_BYTES}", quote(field)));
        }
        Ok(count)
    }

    fn spelled_amount(&mut self, what: &str) -> Parsed<f64> {
        let field = self.field(what)?;
        let requirement = match fields::parse::<f64>(field) {
            None => "be a number",
            Some(amount) if !amount.is_finite() => "be finite",
            Some(amount) if amount < 0.0 => "be zero or more",
            Some(amount) => return Ok(amount.abs()),
        };
        Err(format!("{what} must {requirement}, not {}", quote(field)))
    }

    fn field(&mut self, what: &str) -> Parsed<&'a [u8]> {
        self.fields.next().ok_or_else(|| format!("too few arguments: {what} is missing"))
    }
}

fn is_unknown_count(count: f64) -> bool {
    count.is_finite() && count <= -1.0
}

#[inline]
fn send_tag(tag: i64) -> Parsed<u32> {
    if (0..=MAX_TAG).contains(&tag) {
        Ok(tag as u32)
    } else {
        Err(format!("TAG {tag} is out of range: tags are 0 to {MAX_TAG}"))
    }
}

#[inline]
fn receive_tag(tag: i64) -> Parsed<Tag> {
    if tag == ANY_TAG { Ok(Tag::Any) } else { send_tag(tag).map(Tag::Exactly) }
}

/// `count` elements for each of `peers`, which is 0 for a side that this rank does not use.
#[inline]
pub(super) fn elements(count: u64, datatype: TypeCode, peers: u32) -> Parsed<Elements> {
    check_size(count, datatype, peers).map(|()| Elements { count, datatype })
}

#[inline(always)]
pub(super) fn check_size(count: u64, datatype: TypeCode, peers: u32) -> Parsed<()> {
    if datatype == TypeCode::NULL && count > 0 && peers > 0 {
        return Err("datatype -1 stands for a derived datatype, whose size is not recorded; \
                    write the size in bytes, with type 6"
            .into());
    }
    match count.checked_mul(datatype.size().max(1) * u64::from(peers.max(1))) {
        Some(..=MAX_BYTES) => Ok(()),
        _ => Err(format!("the data, in {}, is past the limit of {MAX_BYTES} bytes", datatype.name())),
    }
}
