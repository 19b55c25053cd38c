//! One call of a sweep: a choice in each dimension.

use super::Operation;

macro_rules! dimensions {
    ($($(#[$doc:meta])* $field:ident: $type:ident { $plain:ident $(, $(#[$more:meta])* $variant:ident = $name:literal)* })*) => {
        $($(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum $type { #[default] $plain $(, $(#[$more])* $variant)* }

        impl $type {
            pub(super) const ALL: &[$type] = &[$type::$plain $(, $type::$variant)*];
        })*

        /// The choices besides sizes. The default is the plainest call.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) struct Choices { $(pub(super) $field: $type,)* }

        impl Choices {
            pub(super) fn draw(random: &mut fastrand::Rng) -> Choices {
                Choices { $($field: $type::ALL[random.u64(..$type::ALL.len() as u64) as usize],)* }
            }

            /// The names of the choices that are not the plain one.
            pub(super) fn names(self) -> Vec<&'static str> {
                let names = [$(match self.$field { $type::$plain => None, $($type::$variant => Some($name),)* }),*];
                names.into_iter().flatten().collect()
            }
        }
    };
}

dimensions! {
    buffers: Buffers { Apart, InPlace = "in-place" }
    /// What a rank passes for a buffer that matters only at the root.
    off_root: OffRoot { Sentinels, Null = "null-off-root" }
    element: Element {
        Word,
        /// `MPI_Type_vector(2, 1, 2)`.
        Holes = "holes",
        /// A word that lies before its address, with a gap after it.
        Shifted = "negative-bound",
        /// Odd ranks use `Holes`, and even ranks twice as many words.
        Mixed = "mixed-types",
        Empty = "empty-type"
    }
    op: Reduction { Sum, User = "user-op", NonCommutative = "non-commutative" }
    counts: Counts { Equal, Uneven = "uneven-counts", /** Uneven, in reverse order, with gaps. */ Scattered = "scattered" }
    comm: Communicator { World, Dup = "dup", /** In reverse order, beside a second part. */ Split = "split" }
    placement: Placement {
        OnePerHost,
        Pairs = "2-per-host",
        Triples = "3-per-host",
        Fours = "4-per-host",
        Eights = "8-per-host",
        Sixteens = "16-per-host",
        Uneven = "uneven-hosts",
        RoundRobin = "round-robin",
        OneHost = "one-host"
    }
    arrival: Arrival { Together, LowFirst = "low-ranks-first", HighFirst = "high-ranks-first" }
    calls: Calls { One, /** With no pause between them, and another root. */ Two = "two-calls" }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point {
    pub(super) ranks: usize,
    /// Elements in a block.
    pub(super) count: usize,
    pub(super) root: usize,
    pub(super) choices: Choices,
    pub(super) seed: Option<u64>,
    pub(super) steps: usize,
    /// Without them a call of any size costs no memory, and gets every check but that of its result.
    pub(super) has_payloads: bool,
}

impl Point {
    pub(super) fn plain(ranks: usize, count: usize) -> Point {
        Point { ranks, count, root: 0, choices: Choices::default(), seed: None, steps: 1, has_payloads: true }
    }

    /// A call with every choice drawn.
    pub(super) fn draw(ranks: usize, count: usize, random: &mut fastrand::Rng) -> Point {
        let root = [0, ranks - 1, random.u64(..ranks as u64) as usize][random.u8(..3) as usize];
        // Four seeds in a row cover all the eager thresholds.
        let seed = Some(random.u64(..8)).filter(|seed| (1..=4).contains(seed));
        Point { root, choices: Choices::draw(random), seed, ..Point::plain(ranks, count) }
    }

    pub(super) fn placed(self, placement: Placement) -> Point {
        Point { choices: Choices { placement, ..self.choices }, ..self }
    }

    /// A split has two more ranks than are under test, which make the same calls between themselves.
    pub(super) fn world_ranks(self) -> usize {
        self.ranks + if self.choices.comm == Communicator::Split { 2 } else { 0 }
    }

    /// The smallest and plainest come first.
    pub(super) fn order(self) -> impl Ord {
        (self.world_ranks(), self.count, self.steps, self.choices.names().len(), self)
    }

    /// Resets the choices that mean nothing to `operation`, so that equal calls are equal points.
    pub(super) fn for_operation(mut self, operation: Operation) -> Point {
        let choices = &mut self.choices;
        let moves_data = operation != Operation::Barrier;
        if !moves_data {
            (self.count, choices.element) = (0, Element::Word);
        }
        if !moves_data || operation == Operation::Bcast {
            choices.buffers = Buffers::Apart;
        }
        if !operation.has_root() {
            self.root = 0;
        }
        if operation == Operation::Bcast || !(operation.has_root() || operation == Operation::Exscan) {
            choices.off_root = OffRoot::Sentinels;
        }
        if !operation.reduces() {
            choices.op = Reduction::Sum;
        } else if choices.element == Element::Mixed {
            choices.element = Element::Holes;
        }
        if !operation.has_counts() {
            choices.counts = Counts::Equal;
        } else if operation.reduces() {
            choices.counts = choices.counts.min(Counts::Uneven);
        }
        self
    }

    pub(super) fn name(self, operation: Operation) -> String {
        let mut parts = vec![format!("ranks={}", self.ranks)];
        parts.extend((operation != Operation::Barrier).then(|| format!("count={}", self.count)));
        parts.extend((self.root > 0).then(|| format!("root={}", self.root)));
        parts.extend(self.choices.names().into_iter().map(str::to_owned));
        parts.extend((!self.has_payloads).then(|| "no-payload".to_owned()));
        parts.extend((self.steps > 1).then(|| format!("steps={}", self.steps)));
        parts.extend(self.seed.map(|seed| format!("seed={seed}")));
        parts.join(",")
    }
}

impl Placement {
    pub(super) fn host(self, rank: usize) -> u32 {
        let host = match self {
            Placement::OnePerHost => rank,
            Placement::Pairs => rank / 2,
            Placement::Triples => rank / 3,
            Placement::Fours => rank / 4,
            Placement::Eights => rank / 8,
            Placement::Sixteens => rank / 16,
            // Hosts of 1, 2, 4 ... ranks.
            Placement::Uneven => (rank + 1).ilog2() as usize,
            Placement::RoundRobin => rank % 2,
            Placement::OneHost => 0,
        };
        host as u32
    }
}
