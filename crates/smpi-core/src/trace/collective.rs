//! The arguments of collectives, including the forms in which the recorder leaves fields out.

use super::fields;
use super::parser::{Parsed, Parser, check_size, elements};
use super::{Collective, Counts, Dialect, Elements, TypeCode};

impl Parser<'_> {
    pub(super) fn bcast(&mut self) -> Parsed<Collective> {
        let (count, root) = (self.count("COUNT")?, self.root()?);
        Ok(Collective::Bcast { data: elements(count, self.datatype("TYPE")?, 1)?, root })
    }

    pub(super) fn reduce(&mut self) -> Parsed<Collective> {
        let (count, flops, root) = (self.count("COUNT")?, self.amount("FLOPS")?, self.root()?);
        Ok(Collective::Reduce { data: elements(count, self.datatype("TYPE")?, 1)?, flops, root })
    }

    pub(super) fn allreduce(&mut self) -> Parsed<Collective> {
        self.reduction().map(|(data, flops)| Collective::Allreduce { data, flops })
    }

    pub(super) fn scan(&mut self) -> Parsed<Collective> {
        self.reduction().map(|(data, flops)| Collective::Scan { data, flops })
    }

    pub(super) fn exscan(&mut self) -> Parsed<Collective> {
        self.reduction().map(|(data, flops)| Collective::Exscan { data, flops })
    }

    fn reduction(&mut self) -> Parsed<(Elements, f64)> {
        let (count, flops) = (self.count("COUNT")?, self.amount("FLOPS")?);
        Ok((elements(count, self.datatype("TYPE")?, 1)?, flops))
    }

    pub(super) fn reduce_scatter(&mut self) -> Parsed<Collective> {
        let (counts, flops) = match self.recorded_block_count() {
            Some(count) => (vec![count; self.ranks as usize], 0.0),
            None => (self.list("RCOUNT")?, self.amount("FLOPS")?),
        };
        let receive = typed_list(counts, self.datatype("TYPE")?, true)?;
        self.end_of_line()?;
        Ok(Collective::ReduceScatter { receive, flops })
    }

    /// `MPI_Reduce_scatter_block` of `c` elements is recorded as `c` zeros and the type. Takes the
    /// zeros, unless the line has a length that the usual form allows.
    fn recorded_block_count(&mut self) -> Option<u64> {
        let zeros = self.fields.clone().take_while(|field| field == b"0").count();
        if zeros == 0 {
            return None;
        }
        let count = self.fields.clone().count() - 1;
        let ranks = self.ranks as usize;
        if count == 0 || zeros < count || count == ranks || count == ranks + 1 {
            return None;
        }
        self.fields.nth(count - 1);
        Some(count as u64)
    }

    pub(super) fn gather(&mut self) -> Parsed<Collective> {
        let send_count = self.count("SCOUNT")?;
        let receive_count = self.rooted_receive_count(send_count, true)?;
        let root = self.root()?;
        let send = elements(send_count, self.datatype("STYPE")?, 1)?;
        let receive = elements(receive_count, self.datatype("RTYPE")?, self.peers_of(root))?;
        Ok(Collective::Gather { send, receive, root })
    }

    pub(super) fn scatter(&mut self) -> Parsed<Collective> {
        let send_count = self.count("SCOUNT")?;
        let receive_count = self.rooted_receive_count(send_count, false)?;
        let root = self.root()?;
        let send = elements(send_count, self.datatype("STYPE")?, self.peers_of(root))?;
        let receive = elements(receive_count, self.datatype("RTYPE")?, 1)?;
        Ok(Collective::Scatter { send, receive, root })
    }

    /// The recorder leaves out a receive count of 0, so three further fields are either
    /// `RCOUNT ROOT STYPE` or `ROOT STYPE RTYPE`.
    fn rooted_receive_count(&mut self, send_count: u64, is_gather: bool) -> Parsed<u64> {
        let Some([first, second, third]) = self.last_integers() else { return self.count("RCOUNT") };
        let is_rank = |number| (0..i64::from(self.ranks)).contains(&number);
        let may_receive_nothing = send_count == 0 || (is_gather && first != i64::from(self.rank));
        let types_agree = second == third || third == -1 || (second == -1 && send_count == 0);
        if !(may_receive_nothing && is_rank(first) && TypeCode::from_code(second).is_some() && types_agree) {
            return self.count("RCOUNT");
        }
        if !is_rank(second) || third == -1 {
            return Ok(0);
        }
        // Equal counts are the mark of the usual form. Three equal fields say the same in both.
        if first as u64 == send_count || first == second {
            return self.count("RCOUNT");
        }
        Err(format!(
            "the root is ambiguous: {second} as written, or {first} if the recorder left out an RCOUNT of 0; \
             write all five arguments"
        ))
    }

    pub(super) fn allgather(&mut self) -> Parsed<Collective> {
        self.exchange().map(|(send, receive)| Collective::Allgather { send, receive })
    }

    pub(super) fn alltoall(&mut self) -> Parsed<Collective> {
        self.exchange().map(|(send, receive)| Collective::Alltoall { send, receive })
    }

    fn exchange(&mut self) -> Parsed<(Elements, Elements)> {
        let send_count = self.count("SCOUNT")?;
        // An empty exchange is recorded as `0 TYPE TYPE`, without its receive count.
        let are_types = |[first, second]: [i64; 2]| first == second && TypeCode::from_code(first).is_some();
        let is_empty = send_count == 0 && self.last_integers().is_some_and(are_types);
        let receive_count = if is_empty { 0 } else { self.count("RCOUNT")? };
        let send = elements(send_count, self.datatype("STYPE")?, self.ranks)?;
        Ok((send, elements(receive_count, self.datatype("RTYPE")?, self.ranks)?))
    }

    pub(super) fn gatherv(&mut self) -> Parsed<Collective> {
        let (send_count, counts, root) = (self.count("SCOUNT")?, self.list("RCOUNT")?, self.root()?);
        let send = elements(send_count, self.datatype("STYPE")?, 1)?;
        let receive = typed_list(counts, self.datatype("RTYPE")?, root == self.rank)?;
        self.end_of_line()?;
        Ok(Collective::Gatherv { send, receive, root })
    }

    pub(super) fn scatterv(&mut self) -> Parsed<Collective> {
        let (counts, receive_count, root) = (self.list("SCOUNT")?, self.count("RCOUNT")?, self.root()?);
        let send = typed_list(counts, self.datatype("STYPE")?, root == self.rank)?;
        let receive = elements(receive_count, self.datatype("RTYPE")?, 1)?;
        self.end_of_line()?;
        Ok(Collective::Scatterv { send, receive, root })
    }

    pub(super) fn allgatherv(&mut self) -> Parsed<Collective> {
        let (send_count, counts) = (self.count("SCOUNT")?, self.list("RCOUNT")?);
        let trailing = self.fields.clone().count();
        let displacements = if trailing > 2 { self.ranks as usize } else { 0 };
        let types = trailing.saturating_sub(displacements);
        let send_type = if types > 0 { self.datatype("STYPE")? } else { self.default_type };
        let receive_type = if types > 1 { self.datatype("RTYPE")? } else { self.default_type };
        for _ in 0..displacements {
            self.integer("DISPL")?;
        }
        self.end_of_line()?;
        let send = elements(send_count, send_type, self.ranks)?;
        Ok(Collective::Allgatherv { send, receive: typed_list(counts, receive_type, true)? })
    }

    pub(super) fn alltoallv(&mut self) -> Parsed<Collective> {
        let (_, send_counts) = (self.count("STOTAL")?, self.list("SCOUNT")?);
        let (_, receive_counts) = (self.count("RTOTAL")?, self.list("RCOUNT")?);
        let send = typed_list(send_counts, self.datatype("STYPE")?, true)?;
        let receive = typed_list(receive_counts, self.datatype("RTYPE")?, true)?;
        self.end_of_line()?;
        Ok(Collective::Alltoallv { send, receive })
    }

    fn root(&mut self) -> Parsed<u32> {
        let root = if self.fields.at_end() { 0 } else { self.integer("ROOT")? };
        self.rank_in_range("ROOT", root)
    }

    fn peers_of(&self, root: u32) -> u32 {
        if root == self.rank { self.ranks } else { 0 }
    }

    fn list(&mut self, what: &str) -> Parsed<Vec<u64>> {
        // A short line must not reserve room for millions of ranks.
        let mut counts = Vec::with_capacity((self.ranks as usize).min(self.fields.0.len()));
        for _ in 0..self.ranks {
            counts.push(self.count(what)?);
        }
        Ok(counts)
    }

    /// The rest of the line, if it is exactly `N` integers in the dialect that the recorder writes.
    fn last_integers<const N: usize>(&self) -> Option<[i64; N]> {
        let mut rest = self.fields.clone();
        let mut integers = [0; N];
        for integer in &mut integers {
            *integer = fields::parse(rest.next()?)?;
        }
        (rest.at_end() && self.dialect == Dialect::Tagged).then_some(integers)
    }
}

fn typed_list(counts: Vec<u64>, datatype: TypeCode, is_used: bool) -> Parsed<Box<Counts>> {
    let total = counts.iter().fold(0, |total: u64, &count| total.saturating_add(count));
    check_size(total, datatype, u32::from(is_used))?;
    Ok(Box::new(Counts { counts, datatype }))
}
