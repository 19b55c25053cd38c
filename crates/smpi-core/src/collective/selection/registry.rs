//! The one list of collectives and their algorithms, which settings, the harness and the docs all read.

use std::collections::BTreeSet;
use std::fmt;
use std::pin::Pin;

use super::requirements::Requirement;
use super::selectors::Selector;
use crate::SettingError;
use crate::collective::{
    Allgather, Allreduce, Alltoall, Barrier, Bcast, CollectiveCall, Gather, Reduce, ReduceScatter, Scatter,
};

/// What an algorithm returns: `Box::pin` of its async function.
pub type AlgorithmFuture<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

type Function<Arguments> = for<'a> fn(&'a CollectiveCall<'a>, Arguments) -> AlgorithmFuture<'a>;

/// A named way to carry out one collective.
#[derive(Clone, Copy)]
pub struct Algorithm {
    name: &'static str,
    collective: Collective,
    pub(crate) body: Body,
    pattern: &'static str,
    /// Whether host discovery comes first.
    pub(crate) is_node_aware: bool,
    /// What it needs, each with the entry that runs in its place when that is missing.
    pub(crate) needs: &'static [(Requirement, &'static str)],
    /// The entries that it hands the call to, besides its fallbacks.
    delegates: &'static [&'static str],
    thresholds: &'static [usize],
    thresholds_on: fn(usize) -> Vec<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Body {
    Function(AnyFunction),
    Alias(&'static str),
    Selector(Selector),
    Automatic,
}

macro_rules! collectives {
    ($($variant:ident $name:ident($arguments:ty) [$($configured:ident)?] $($by_name:ident)?;)*) => {
        /// The collectives whose algorithm can be chosen.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Collective {
            $(#[doc = concat!("`MPI_", stringify!($variant), "`.")] $variant,)*
        }

        impl Collective {
            /// All of them, by name.
            pub const ALL: &[Collective] = &[$(Collective::$variant),*];

            /// The name in `smpi/<collective>`.
            pub fn name(self) -> &'static str {
                match self { $(Collective::$variant => stringify!($name),)* }
            }

            /// The built-in algorithms, `default` first.
            pub fn algorithms(self) -> &'static [Algorithm] {
                match self { $(Collective::$variant => crate::collective::algorithms::$name::ALL,)* }
            }
        }

        /// The arguments of any of them.
        pub(crate) enum Arguments { $($variant($arguments),)* }

        impl Arguments {
            pub(crate) fn collective(&self) -> Collective {
                match self { $(Arguments::$variant(_) => Collective::$variant,)* }
            }
        }

        #[derive(Clone, Copy)]
        pub(crate) enum AnyFunction { $($variant(Function<$arguments>),)* }

        impl AnyFunction {
            pub(crate) fn start<'a>(self, call: &'a CollectiveCall<'a>, arguments: Arguments) -> AlgorithmFuture<'a> {
                match (self, arguments) {
                    $((Self::$variant(function), Arguments::$variant(arguments)) => function(call, arguments),)*
                    _ => unreachable!("algorithms are looked up by the collective of their arguments"),
                }
            }
        }

        impl Algorithm {
            $(#[doc = concat!("An algorithm for `MPI_", stringify!($variant), "`.")]
            pub const fn $name(name: &'static str, body: Function<$arguments>) -> Algorithm {
                Algorithm::new(Collective::$variant, name, Body::Function(AnyFunction::$variant(body)))
            })*
        }

        /// Each runs a collective within this call, on the whole communicator: by the configured algorithm, or by a
        /// built-in one.
        impl CollectiveCall<'_> {$(
            $(pub(crate) fn $configured(&self, arguments: $arguments) -> impl Future<Output = ()> {
                self.nested(self.start_configured(Arguments::$variant(arguments)))
            })?

            $(pub(crate) fn $by_name(&self, name: &str, arguments: $arguments) -> impl Future<Output = ()> {
                self.nested(self.start_named(name, Arguments::$variant(arguments)))
            })?
        )*}
    };
}

// After its arguments come the methods by which other algorithms call a collective: as configured, and by name.
collectives! {
    Allgather allgather(Allgather) [allgather] allgather_by;
    Allgatherv allgatherv(Allgather) [];
    Allreduce allreduce(Allreduce) [allreduce] allreduce_by;
    Alltoall alltoall(Alltoall) [alltoall];
    Alltoallv alltoallv(Alltoall) [];
    Barrier barrier(Barrier) [barrier] barrier_by;
    Bcast bcast(Bcast) [bcast] bcast_by;
    Gather gather(Gather) [gather] gather_by;
    Reduce reduce(Reduce) [reduce] reduce_by;
    ReduceScatter reduce_scatter(ReduceScatter) [] reduce_scatter_by;
    Scatter scatter(Scatter) [] scatter_by;
}

/// A row of the registry: the collective, the name, an async function with any further arguments, and the pattern.
macro_rules! entry {
    ($collective:ident, $name:literal, $($function:ident)::+ $(($($more:expr),*))?, $pattern:literal) => {
        $crate::collective::Algorithm::$collective($name, |call, arguments| {
            Box::pin($($function)::+(call, arguments $($(, $more)*)?))
        })
        .described($pattern)
    };
}
pub(crate) use entry;

impl Collective {
    /// The built-in algorithm called `name`.
    pub fn algorithm(self, name: &str) -> Result<Algorithm, SettingError> {
        self.find(name).copied().ok_or_else(|| {
            let names: Vec<_> = self.algorithms().iter().map(Algorithm::name).collect();
            SettingError(format!("{} has no algorithm `{name}`; it has {}", self.name(), names.join(", ")))
        })
    }

    /// The entry that a row, a table or another algorithm names.
    pub(crate) fn entry(self, name: &str) -> &'static Algorithm {
        self.find(name).expect("built-in algorithms name only built-in algorithms")
    }

    fn find(self, name: &str) -> Option<&'static Algorithm> {
        self.algorithms().iter().find(|algorithm| algorithm.name == name)
    }

    /// A row that is another name for `original`.
    pub(crate) const fn alias(self, name: &'static str, original: &'static str) -> Algorithm {
        Algorithm::new(self, name, Body::Alias(original))
    }

    pub(crate) const fn selector(self, selector: Selector) -> Algorithm {
        Algorithm::new(self, selector.name(), Body::Selector(selector)).described(selector.pattern())
    }

    pub(crate) const fn automatic(self) -> Algorithm {
        Algorithm::new(self, "automatic", Body::Automatic)
            .described("Whichever entry is fastest for the call")
    }
}

impl Algorithm {
    /// The name in `smpi/<collective>:<name>`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The collective that it carries out.
    pub fn collective(&self) -> Collective {
        self.collective
    }

    /// One line on how a built-in algorithm works, with names in backticks.
    pub fn pattern(&self) -> &'static str {
        match self.body {
            Body::Alias(original) => self.collective.entry(original).pattern,
            _ => self.pattern,
        }
    }

    /// Declares the sizes, in bytes per rank, at which the algorithm changes its ways. A sweep tries both sides.
    #[must_use]
    pub const fn with_thresholds(self, thresholds: &'static [usize]) -> Algorithm {
        Algorithm { thresholds, ..self }
    }

    /// The sizes, in bytes per rank, at which the algorithm changes its ways on these ranks and hosts.
    pub fn thresholds(&self, ranks: usize, ranks_per_host: usize) -> Vec<usize> {
        let mut thresholds = BTreeSet::new();
        let mut reached = BTreeSet::new();
        let mut unvisited = vec![self];
        while let Some(algorithm) = unvisited.pop() {
            thresholds.extend(algorithm.thresholds.iter().copied().chain((algorithm.thresholds_on)(ranks)));
            let mut names = algorithm.delegates.to_vec();
            names.extend(algorithm.needs.iter().map(|&(_, fallback)| fallback));
            match algorithm.body {
                Body::Alias(original) => names.push(original),
                Body::Selector(selector) => {
                    selector.survey(self.collective, ranks, ranks_per_host, &mut thresholds, &mut names)
                }
                Body::Function(_) | Body::Automatic => {}
            }
            let new = names.into_iter().filter(|&name| reached.insert(name));
            unvisited.extend(new.map(|name| self.collective.entry(name)));
        }
        thresholds.into_iter().filter(|&bytes| bytes > 0).collect()
    }

    const fn new(collective: Collective, name: &'static str, body: Body) -> Algorithm {
        Algorithm {
            name,
            collective,
            body,
            pattern: "",
            is_node_aware: false,
            needs: &[],
            delegates: &[],
            thresholds: &[],
            thresholds_on: |_| Vec::new(),
        }
    }

    pub(crate) const fn described(self, pattern: &'static str) -> Algorithm {
        Algorithm { pattern, ..self }
    }

    pub(crate) const fn node_aware(self) -> Algorithm {
        Algorithm { is_node_aware: true, ..self }
    }

    pub(crate) const fn needing(self, needs: &'static [(Requirement, &'static str)]) -> Algorithm {
        Algorithm { needs, ..self }
    }

    pub(crate) const fn delegating_to(self, delegates: &'static [&'static str]) -> Algorithm {
        Algorithm { delegates, ..self }
    }

    /// For thresholds that depend on the number of ranks.
    pub(crate) const fn with_thresholds_on(self, thresholds_on: fn(usize) -> Vec<usize>) -> Algorithm {
        Algorithm { thresholds_on, ..self }
    }
}

impl fmt::Debug for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.collective.name(), self.name)
    }
}
