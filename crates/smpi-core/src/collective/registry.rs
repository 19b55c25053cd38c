//! The one list of collectives and their algorithms, which settings, the harness and the docs all read.

use std::fmt;
use std::pin::Pin;

use super::{
    Allgather, Allreduce, Alltoall, Barrier, Bcast, CollectiveCall, Gather, Reduce, ReduceScatter, Scatter,
};
use crate::{SettingError, Settings};

/// What an algorithm returns: `Box::pin` of its async function.
pub type AlgorithmFuture<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

type Function<Arguments> = for<'a> fn(&'a CollectiveCall<'a>, Arguments) -> AlgorithmFuture<'a>;

/// A named way to carry out one collective.
#[derive(Clone, Copy)]
pub struct Algorithm {
    name: &'static str,
    body: Body,
    thresholds: &'static [usize],
}

macro_rules! collectives {
    ($($variant:ident $name:ident($arguments:ty);)*) => {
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
                match self { $(Collective::$variant => super::algorithms::$name::ALL,)* }
            }
        }

        #[derive(Clone, Copy)]
        enum Body { $($variant(Function<$arguments>),)* }

        impl Algorithm {
            $(#[doc = concat!("An algorithm for `MPI_", stringify!($variant), "`.")]
            pub const fn $name(name: &'static str, body: Function<$arguments>) -> Algorithm {
                Algorithm { name, body: Body::$variant(body), thresholds: &[] }
            })*

            /// The collective that it carries out.
            pub fn collective(&self) -> Collective {
                match self.body { $(Body::$variant(_) => Collective::$variant,)* }
            }
        }

        /// Each runs the algorithm that is configured for that collective, within this call.
        impl CollectiveCall<'_> {
            $(pub(crate) fn $name(&self, arguments: $arguments) -> impl Future<Output = ()> {
                match self.process().collectives::<Choices>().0[Collective::$variant as usize].body {
                    Body::$variant(body) => self.nested(body(self, arguments)),
                    _ => unreachable!("choices are stored by collective"),
                }
            })*
        }
    };
}

collectives! {
    Allgather allgather(Allgather);
    Allgatherv allgatherv(Allgather);
    Allreduce allreduce(Allreduce);
    Alltoall alltoall(Alltoall);
    Alltoallv alltoallv(Alltoall);
    Barrier barrier(Barrier);
    Bcast bcast(Bcast);
    Gather gather(Gather);
    Reduce reduce(Reduce);
    ReduceScatter reduce_scatter(ReduceScatter);
    Scatter scatter(Scatter);
}

impl Collective {
    /// The built-in algorithm called `name`.
    pub fn algorithm(self, name: &str) -> Result<Algorithm, SettingError> {
        self.algorithms().iter().find(|algorithm| algorithm.name == name).copied().ok_or_else(|| {
            let names: Vec<_> = self.algorithms().iter().map(Algorithm::name).collect();
            SettingError(format!("{} has no algorithm `{name}`; it has {}", self.name(), names.join(", ")))
        })
    }
}

impl Algorithm {
    /// The name in `smpi/<collective>:<name>`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Declares the sizes, in bytes per rank, at which the algorithm changes its ways. A sweep tries both sides.
    #[must_use]
    pub const fn with_thresholds(self, thresholds: &'static [usize]) -> Algorithm {
        Algorithm { thresholds, ..self }
    }

    /// The sizes, in bytes per rank, at which the algorithm changes its ways on this many ranks.
    pub fn thresholds(&self, _ranks: usize) -> Vec<usize> {
        self.thresholds.to_vec()
    }
}

impl fmt::Debug for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.collective().name(), self.name)
    }
}

/// The algorithm of each collective in one run.
pub(crate) struct Choices(Vec<Algorithm>);

impl Choices {
    /// `given` outranks the setting for its collective, which outranks the selector.
    pub(crate) fn new(settings: &Settings, given: &[Algorithm]) -> Result<Choices, SettingError> {
        let choose = |&collective: &Collective| {
            let named = settings.algorithms.iter().rfind(|(name, _)| name == collective.name());
            let name = named.map(|(_, algorithm)| algorithm).or(settings.selector.as_ref());
            let configured = collective.algorithm(name.map_or("default", String::as_str))?;
            Ok(given
                .iter()
                .rfind(|algorithm| algorithm.collective() == collective)
                .copied()
                .unwrap_or(configured))
        };
        Collective::ALL.iter().map(choose).collect::<Result<_, _>>().map(Choices)
    }
}
