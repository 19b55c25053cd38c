//! `call!`, which makes a C call with arguments that are written nearly as in C.

use std::pin::Pin;

use smpi_program::in_memory::{Array, Mpi};

/// Makes a call, and gives the `int` that it has written through each [`OUT`].
///
/// It must return `MPI_SUCCESS`, or the code after `=>`. An array or a string is passed as a pointer to a copy.
macro_rules! call {
    ($mpi:ident, $name:ident($($argument:expr),*)) => { call!($mpi, $name($($argument),*) => 0) };
    ($mpi:ident, $name:ident($($argument:expr),*) => $code:expr) => {{
        const OUTS: usize = 0 $(+ matches!(stringify!($argument).as_bytes(), b"OUT") as usize)*;
        let name = concat!("MPI_", stringify!($name));
        let written = $crate::cases::program::call::make($mpi, name, &[$(&$argument),*], $code).await;
        std::array::from_fn::<i32, OUTS, _>(|index| written[index])
    }};
}

/// A pointer to a variable of eight bytes, for a result.
pub(super) const OUT: Out = Out;

pub(super) struct Out;

#[cfg(test)]
thread_local! {
    /// The names of the functions that have been called.
    pub(super) static MADE: std::cell::RefCell<std::collections::BTreeSet<&'static str>> = Default::default();
}

pub(super) trait Argument {
    fn pass(&self, mpi: &Mpi, temporaries: &mut Temporaries) -> i64;
}

/// What lives until the call has returned.
#[derive(Default)]
pub(super) struct Temporaries {
    arrays: Vec<Array<i32>>,
    strings: Vec<Array<u8>>,
    results: Vec<i64>,
}

/// Boxed, so that a step of a hundred calls is quick to compile.
pub(super) fn make<'a>(
    mpi: &'a Mpi,
    name: &'static str,
    arguments: &[&dyn Argument],
    code: i32,
) -> Pin<Box<dyn Future<Output = Vec<i32>> + 'a>> {
    #[cfg(test)]
    MADE.with_borrow_mut(|made| made.insert(name));
    let mut temporaries = Temporaries::default();
    let words = Vec::from_iter(arguments.iter().map(|argument| argument.pass(mpi, &mut temporaries)));
    Box::pin(async move {
        assert_eq!(mpi.call(name, &words).await, i64::from(code), "the code that {name} returns");
        let written = temporaries.results.iter().map(|&address| mpi.read(address)).collect();
        drop(temporaries);
        written
    })
}

/// `MPI_Wtime`, which returns no code.
pub(super) async fn time(mpi: &Mpi) -> f64 {
    #[cfg(test)]
    MADE.with_borrow_mut(|made| made.insert("MPI_Wtime"));
    f64::from_bits(mpi.call("MPI_Wtime", &[]).await as u64)
}

/// The text in an array that a call has written a C string to.
pub(super) fn text_in(array: &Array<u8>) -> String {
    array.to_vec().into_iter().take_while(|&byte| byte != 0).map(char::from).collect()
}

impl Argument for i32 {
    fn pass(&self, _: &Mpi, _: &mut Temporaries) -> i64 {
        (*self).into()
    }
}

impl Argument for i64 {
    fn pass(&self, _: &Mpi, _: &mut Temporaries) -> i64 {
        *self
    }
}

impl Argument for Array<i32> {
    fn pass(&self, _: &Mpi, _: &mut Temporaries) -> i64 {
        self.address()
    }
}

impl Argument for Array<i64> {
    fn pass(&self, _: &Mpi, _: &mut Temporaries) -> i64 {
        self.address()
    }
}

impl Argument for Array<u8> {
    fn pass(&self, _: &Mpi, _: &mut Temporaries) -> i64 {
        self.address()
    }
}

impl<const LENGTH: usize> Argument for [i32; LENGTH] {
    fn pass(&self, mpi: &Mpi, temporaries: &mut Temporaries) -> i64 {
        temporaries.arrays.push_mut(mpi.array(self)).address()
    }
}

impl Argument for &str {
    fn pass(&self, mpi: &Mpi, temporaries: &mut Temporaries) -> i64 {
        temporaries.strings.push_mut(mpi.string(self)).address()
    }
}

impl Argument for Out {
    fn pass(&self, mpi: &Mpi, temporaries: &mut Temporaries) -> i64 {
        let address = [0; 2].pass(mpi, temporaries);
        temporaries.results.push(address);
        address
    }
}
