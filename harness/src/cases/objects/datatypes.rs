//! Datatype constructors, decoding and packing, and allocated memory.

use smpi_core::Distribution::{Block, Cyclic, Whole};
use smpi_core::{Check, Combiner, Datatype, Error, Info, Kind, Order, Rank, Request, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

const INT: Datatype = Datatype::I32;

pub(super) fn cases() -> Vec<Case> {
    let alone = |name| Scenario::new(name).ranks([1]);
    vec![
        alone("datatype/constructors").case(constructors),
        alone("datatype/subarray").case(subarray),
        alone("datatype/darray").case(darray),
        alone("datatype/contents").case(contents),
        alone("datatype/elements").case(elements),
        alone("datatype/pack").case(pack),
        alone("error/datatype_arguments").case(arguments),
        alone("memory/alloc_mem").case(alloc_mem),
    ]
}

/// The positions of the integers that one element of `datatype` covers, in order. It is freed.
fn positions(rank: &Rank, datatype: Datatype) -> Result<Vec<i32>> {
    let numbered = rank.array(&(0..100).collect::<Vec<i32>>());
    rank.type_commit(datatype)?;
    let covered = rank.load(numbered.buf().typed(1, datatype));
    rank.type_free(datatype).and(covered)
}

async fn constructors(rank: &Rank, expect: &Expect) -> Result<()> {
    // Two integers with one between, and an extent of three.
    let child = rank.type_vector(2, 1, 2, INT)?;
    let built = [
        (rank.type_contiguous(2, child)?, vec![0, 2, 3, 5]),
        (rank.type_vector(2, 1, 2, child)?, vec![0, 2, 6, 8]),
        (rank.type_create_hvector(2, 1, 4, child)?, vec![0, 2, 1, 3]),
        (rank.type_indexed(&[(1, 3), (0, 9), (2, 0)], child)?, vec![9, 11, 0, 2, 3, 5]),
        (rank.type_create_hindexed(&[(1, 40), (1, 4)], child)?, vec![10, 12, 1, 3]),
        (rank.type_create_indexed_block(1, &[2, 0], child)?, vec![6, 8, 0, 2]),
        (rank.type_create_hindexed_block(2, &[8], child)?, vec![2, 4, 5, 7]),
        (rank.type_create_struct(&[(1, 20, child), (2, 0, INT)])?, vec![5, 7, 0, 1]),
        (rank.type_create_resized(child, -4, 40)?, vec![0, 2]),
        (rank.type_dup(child)?, vec![0, 2]),
    ];
    rank.type_free(child)?;
    for (datatype, covered) in built {
        expect.equal(positions(rank, datatype)?, covered);
    }
    Ok(())
}

async fn subarray(rank: &Rank, expect: &Expect) -> Result<()> {
    for (order, covered) in [(Order::C, [7, 8, 12, 13]), (Order::Fortran, [9, 10, 13, 14])] {
        let block = rank.type_create_subarray(&[(4, 2, 1), (5, 2, 2)], order, INT)?;
        expect.equal(rank.type_get_extent(block)?, (0, 80));
        expect.equal(positions(rank, block)?, covered);
    }
    Ok(())
}

/// Each rank of a 2 by 3 grid gets the cells that dealing them out one by one gives it.
async fn darray(rank: &Rank, expect: &Expect) -> Result<()> {
    let distributions =
        [(Block(None), 3, 3), (Block(Some(5)), 5, 5), (Cyclic(None), 1, 1), (Cyclic(Some(2)), 2, 2)];
    for (distribution, rows, columns) in distributions {
        for (owner, order) in (0..6).flat_map(|owner| [(owner, Order::C), (owner, Order::Fortran)]) {
            let share = rank.type_create_darray(
                (owner, 6),
                &[(5, distribution, 2), (7, distribution, 3)],
                order,
                INT,
            )?;
            let is_owned = |&cell: &i32| {
                let (row, column) =
                    if order == Order::C { (cell / 7, cell % 7) } else { (cell % 5, cell / 5) };
                (row / rows % 2 * 3 + column / columns % 3) as usize == owner
            };
            expect.equal(rank.type_get_extent(share)?, (0, 140));
            expect.equal(positions(rank, share)?, (0..35).filter(is_owned).collect::<Vec<_>>());
        }
    }
    let rows = rank.type_create_darray((1, 2), &[(2, Block(None), 2), (3, Whole, 1)], Order::C, INT)?;
    expect.equal(rank.type_get_contents(rows)?.integers, [2, 1, 2, 2, 3, 0, 2, -1, -1, 2, 1, 0]);
    expect.equal(positions(rank, rows)?, [3, 4, 5]);
    Ok(())
}

async fn contents(rank: &Rank, expect: &Expect) -> Result<()> {
    let pair = rank.type_contiguous(2, INT)?;
    let vector = rank.type_vector(2, 1, 3, pair)?;
    let record = rank.type_create_struct(&[(3, 8, Datatype::F64), (1, 64, vector)])?;
    [pair, vector].into_iter().try_for_each(|datatype| rank.type_free(datatype))?;
    expect.equal(rank.type_get_envelope(record)?, (Combiner::Struct, [3, 2, 2]));
    expect.equal(rank.type_get_envelope(INT)?, (Combiner::Named, [0; 3]));

    let outer = rank.type_get_contents(record)?;
    rank.type_free(record)?;
    expect.equal(
        (outer.integers, outer.addresses, outer.datatypes[0]),
        (vec![2, 3, 1], vec![8, 64], Datatype::F64),
    );
    let middle = rank.type_get_contents(outer.datatypes[1])?;
    expect.equal((middle.combiner, middle.integers), (Combiner::Vector, vec![2, 1, 3]));
    expect.equal(positions(rank, outer.datatypes[1])?, [0, 1, 6, 7]);
    expect.equal(rank.type_get_contents(middle.datatypes[0])?.datatypes, [INT]);
    rank.type_free(middle.datatypes[0])
}

async fn elements(rank: &Rank, expect: &Expect) -> Result<()> {
    let record = rank.type_create_struct(&[(2, 0, Datatype::I16), (1, 8, Datatype::DOUBLE_INT)])?;
    let empty = rank.type_contiguous(0, INT)?;
    let mut status = rank.wait(&mut { Request::NULL }).await?;
    expect.equal(rank.get_elements(&status, empty)?, Some(0));
    for (count, bytes) in [0, 2, 4, 12, 16, 18, 20, 28, 32].into_iter().enumerate() {
        rank.status_set_elements(&mut status, record, count)?;
        expect.equal((status.bytes, rank.get_elements(&status, record)?), (bytes, Some(count)));
    }
    status.bytes = 6;
    expect.equal(rank.get_elements(&status, record)?, None);
    [record, empty].into_iter().try_for_each(|datatype| rank.type_free(datatype))
}

async fn pack(rank: &Rank, expect: &Expect) -> Result<()> {
    let (world, vector) = (rank.world(), rank.type_vector(2, 1, 2, INT)?);
    rank.type_commit(vector)?;
    let (data, result) = (rank.array(&[1, 2, 3]), rank.array(&[0; 4]));
    let packed = rank.array(&vec![0u8; rank.pack_size(2, vector, world)?]);
    let mut position = 0;
    rank.pack(data.buf().typed(1, vector), packed.buf(), &mut position, world)?;
    expect.equal(rank.pack(data.buf(), packed.buf(), &mut position, world), Err(Error::Truncate));
    rank.pack(data.buf().slice(1..), packed.buf(), &mut position, world)?;
    expect.equal(position, 16);
    position = 4;
    rank.unpack(packed.buf(), &mut position, result.buf().typed(1, vector), world)?;
    expect.equal(rank.unpack(packed.buf(), &mut position, result.buf(), world), Err(Error::Truncate));
    expect.equal((position, result.to_vec()), (12, vec![3, 0, 2, 0]));
    rank.type_free(vector)
}

async fn arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let child = rank.type_contiguous(2, INT)?;
    expect.equal(rank.type_create_struct(&[(1, 0, child), (1, 8, Datatype::NULL)]), Err(Error::Type));
    expect.equal(rank.type_dup(Datatype::NULL), Err(Error::Type));
    expect.equal(rank.type_create_indexed_block(1, &[i64::MAX], child), Err(Error::Count));
    expect.equal(rank.type_create_subarray(&[(4, 2, 3)], Order::C, child), Err(Error::Arg));
    expect.equal(rank.type_create_subarray(&[], Order::C, child), Err(Error::Arg));
    expect.equal(rank.type_create_subarray(&[(1 << 40, 1, 0); 2], Order::C, child), Err(Error::Count));
    for dimension in [(4, Block(Some(1)), 2), (4, Cyclic(Some(0)), 2), (4, Whole, 2), (4, Block(None), 0)] {
        expect.equal(rank.type_create_darray((0, 2), &[dimension], Order::C, child), Err(Error::Arg));
    }
    expect.equal(rank.type_get_contents(INT), Err(Error::Type));
    rank.type_free(child)
}

async fn alloc_mem(rank: &Rank, expect: &Expect) -> Result<()> {
    let memory = rank.alloc_mem(8, Info::NULL)?;
    rank.store(memory.slice(4..), &[7])?;
    expect.equal(rank.load::<i32>(memory)?, [0, 7]);
    expect.equal(rank.alloc_mem(usize::MAX, Info::NULL), Err(Error::NoMemory));
    expect.equal(
        [rank.free_mem(memory.slice(1..)), rank.free_mem(rank.array(&[0]).buf())],
        [Err(Error::Base); 2],
    );
    rank.free_mem(memory)?;
    expect.finding_on_next_line(Check::Misuse, Kind::Memory);
    expect.equal(rank.free_mem(memory), Err(Error::Base));
    Ok(())
}
