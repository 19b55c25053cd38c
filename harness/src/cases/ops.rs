//! Predefined ops on each sort of datatype that MPI allows, and users' ops.

use std::fmt::Debug;

use smpi_core::{Datatype, Element, Error, Op, Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("op/predefined").ranks([2]).case(predefined),
        Scenario::new("op/reals").ranks([2]).case(reals),
        Scenario::new("op/other_widths").ranks([2]).case(other_widths),
        Scenario::new("op/user").case(user),
    ]
}

/// Two ranks reduce known operands to rank 0.
pub(super) async fn predefined(rank: &Rank, expect: &Expect) -> Result<()> {
    let pair = Pair { rank, expect };
    macro_rules! integers {
        ($($type:ty),*) => {$(
            for (op, result) in [
                (Op::MAX, [6, 5]), (Op::MIN, [3, 0]), (Op::SUM, [9, 5]), (Op::PROD, [18, 0]),
                (Op::LAND, [1, 0]), (Op::LOR, [1, 1]), (Op::LXOR, [0, 1]),
                (Op::BAND, [2, 0]), (Op::BOR, [7, 5]), (Op::BXOR, [5, 5]),
            ] {
                pair.reduce::<$type>(<$type>::DATATYPE, op, [&[6, 0], &[3, 5]], &result).await?;
            }
            pair.reduce::<$type>(<$type>::DATATYPE, Op::SUM, [&[<$type>::MAX], &[1]], &[<$type>::MIN]).await?;
        )*};
    }
    integers!(i8, i16, i32, i64, u8, u16, u32, u64);
    for (op, result) in [(Op::MAX, 1.5), (Op::MIN, -4.0), (Op::SUM, -2.5), (Op::PROD, -6.0)] {
        pair.reduce::<f64>(Datatype::F64, op, [&[1.5], &[-4.0]], &[result]).await?;
        pair.reduce::<f32>(Datatype::F32, op, [&[1.5], &[-4.0]], &[result as f32]).await?;
    }
    for (op, result) in [(Op::SUM, [4.0, 6.0]), (Op::PROD, [-5.0, 10.0])] {
        pair.reduce::<f64>(Datatype::COMPLEX_F64, op, [&[1.0, 2.0], &[3.0, 4.0]], &result).await?;
        pair.reduce::<f32>(Datatype::COMPLEX_F32, op, [&[1.0, 2.0], &[3.0, 4.0]], &result.map(|x| x as f32))
            .await?;
    }
    pair.reduce::<u8>(Datatype::BOOL, Op::LXOR, [&[1, 1], &[1, 0]], &[0, 1]).await?;
    pair.reduce::<u8>(Datatype::BYTE, Op::BOR, [&[1], &[4]], &[5]).await?;

    // A value and its index; on a tie the lower index wins. Positive floats order as their bits do.
    for (op, result) in [(Op::MAXLOC, [9, 1, 4, 2]), (Op::MINLOC, [7, 0, 4, 2])] {
        for datatype in [Datatype::TWO_INT, Datatype::FLOAT_INT, Datatype::SHORT_INT] {
            pair.reduce::<i32>(datatype, op, [&[7, 0, 4, 3], &[9, 1, 4, 2]], &result).await?;
        }
        for datatype in [Datatype::LONG_INT, Datatype::DOUBLE_INT] {
            pair.reduce::<i64>(datatype, op, [&[7, 0, 4, 3], &[9, 1, 4, 2]], &result.map(i64::from)).await?;
        }
    }

    let undefined = [
        (Datatype::F64, Op::BAND),
        (Datatype::BYTE, Op::SUM),
        (Datatype::COMPLEX_F32, Op::MAX),
        (Datatype::I64, Op::MAXLOC),
    ];
    for (datatype, op) in undefined {
        expect.equal(pair.reduce::<i64>(datatype, op, [&[0], &[0]], &[0]).await, Err(Error::Op));
    }
    Ok(())
}

/// `long double` in all its forms, and the logical ops on real numbers.
async fn reals(rank: &Rank, expect: &Expect) -> Result<()> {
    let pair = Pair { rank, expect };
    let reduce = async |datatype, op, left: &[i64], right: &[i64], result: &[i64]| {
        let [left, right, result] =
            [left, right, result].map(|numbers| Vec::from_iter(numbers.iter().flat_map(long_double)));
        pair.reduce::<u64>(datatype, op, [&left, &right], &result).await
    };
    for (op, result) in [(Op::MAX, 3), (Op::MIN, -4), (Op::SUM, -1), (Op::PROD, -12)] {
        reduce(Datatype::LONG_DOUBLE, op, &[3], &[-4], &[result]).await?;
    }
    for (op, result) in [(Op::LAND, [1, 0]), (Op::LOR, [1, 1]), (Op::LXOR, [0, 1])] {
        reduce(Datatype::LONG_DOUBLE, op, &[6, 0], &[3, 5], &result).await?;
        pair.reduce::<f64>(Datatype::F64, op, [&[6.0, 0.0], &[3.0, 5.0]], &result.map(|truth| truth as f64))
            .await?;
    }
    for (op, result) in [(Op::SUM, [4, 6]), (Op::PROD, [-5, 10])] {
        reduce(Datatype::COMPLEX_LONG_DOUBLE, op, &[1, 2], &[3, 4], &result).await?;
    }
    let [low, high] = [(7, 0), (9, 1)].map(|(value, index)| [long_double(&value), [index, 0]].concat());
    pair.reduce::<u64>(Datatype::LONG_DOUBLE_INT, Op::MAXLOC, [&low, &high], &high).await?;
    for datatype in [Datatype::COMPLEX_LONG_DOUBLE, Datatype::LONG_DOUBLE_INT] {
        expect.equal(reduce(datatype, Op::MAX, &[0; 2], &[0; 2], &[0; 2]).await, Err(Error::Op));
    }
    Ok(())
}

/// Numbers of 16 and of 128 bits, and Fortran's pairs of reals.
async fn other_widths(rank: &Rank, expect: &Expect) -> Result<()> {
    let pair = Pair { rank, expect };
    pair.reduce::<u64>(Datatype::I128, Op::SUM, [&[u64::MAX, 1], &[1, 0]], &[0, 2]).await?;
    // The bits of 2, 3 and 6.
    pair.reduce::<u16>(Datatype::F16, Op::PROD, [&[0x4000], &[0x4200]], &[0x4600]).await?;
    pair.reduce::<u16>(Datatype::BRAIN_F16, Op::PROD, [&[0x4000], &[0x4040]], &[0x40c0]).await?;
    let [two, three, six] = [0x4000_0000, 0x4000_8000, 0x4001_8000].map(|head: u64| [0, head << 32]);
    pair.reduce::<u64>(Datatype::F128, Op::PROD, [&two, &three], &six).await?;
    // 2i times 3i is -6.
    pair.reduce::<u16>(Datatype::COMPLEX_F16, Op::PROD, [&[0, 0x4000], &[0, 0x4200]], &[0xc600, 0]).await?;
    let [left, right, result] = [[[0; 2], two], [[0; 2], three], [[0, six[1] | 1 << 63], [0; 2]]];
    pair.reduce::<u64>(
        Datatype::COMPLEX_F128,
        Op::PROD,
        [left.as_flattened(), right.as_flattened()],
        result.as_flattened(),
    )
    .await?;

    let [left, right, result] = [[7.0, 0.0, 4.0, -2.0], [9.0, 1.0, 4.0, -3.0], [9.0, 1.0, 4.0, -3.0]];
    pair.reduce::<f64>(Datatype::TWO_F64, Op::MAXLOC, [&left, &right], &result).await?;
    let [left, right, result] = [left, right, result].map(|values| values.map(|value| value as f32));
    pair.reduce::<f32>(Datatype::TWO_F32, Op::MAXLOC, [&left, &right], &result).await
}

/// The memory of a whole number: in x87's 80 bits, which keep the leading one, or else in IEEE's 128.
fn long_double(number: &i64) -> [u64; 2] {
    let Some(exponent) = number.unsigned_abs().checked_ilog2() else { return [0; 2] };
    let (head, digits) = (
        u64::from(*number < 0) << 15 | u64::from(16383 + exponent),
        number.unsigned_abs() << (63 - exponent),
    );
    if cfg!(target_arch = "x86_64") { [digits, head] } else { [0, head << 48 | digits << 1 >> 16] }
}

struct Pair<'a> {
    rank: &'a Rank,
    expect: &'a Expect,
}

impl Pair<'_> {
    async fn reduce<T: Element + PartialEq + Debug>(
        &self,
        datatype: Datatype,
        op: Op,
        operands: [&[T]; 2],
        result: &[T],
    ) -> Result<()> {
        let Pair { rank, expect } = self;
        let (input, output) =
            (rank.array(operands[rank.index()]), rank.array(&vec![T::zeroed(); result.len()]));
        let count = size_of_val(result) / datatype.extent() as usize;
        let [send, receive] = [&input, &output].map(|array| array.buf().typed(count, datatype));
        rank.reduce(send, receive, op, 0, rank.world()).await?;
        if rank.index() == 0 {
            expect.equal(output.to_vec(), result);
        }
        Ok(())
    }
}

/// Writing digits one after another is associative but not commutative, so the result shows the order.
pub(super) fn concatenation(rank: &Rank) -> Result<Op> {
    rank.op_create(false, |left: &[u64], right: &mut [u64]| {
        left.iter().zip(right).for_each(|(left, right)| *right += left * 10u64.pow(right.ilog10() + 1));
    })
}

/// What `concatenation` makes of the numbers from 1 to `ranks`.
pub(super) fn digits_up_to(ranks: usize) -> u64 {
    (1..=ranks as u64).fold(0, |number, digit| 10 * number + digit)
}

async fn user(rank: &Rank, expect: &Expect) -> Result<()> {
    let op = concatenation(rank)?;
    let (left, right) = (rank.array(&[12u64]), rank.array(&[34u64]));
    rank.reduce_local(left.buf(), right.buf(), op)?;
    expect.equal(right.to_vec(), [1234]);

    left.set(&[rank.index() as u64 + 1]);
    let mut request = rank.iallreduce(left.buf(), right.buf(), op, rank.world())?;
    rank.op_free(op)?;
    rank.wait(&mut request).await?;
    expect.equal(right.to_vec(), [digits_up_to(rank.size())]);
    Ok(())
}
