from mpi4py import MPI

world = MPI.COMM_WORLD
kept = []


def total(value):
    comm = world.Dup()  # LEAK comm x6
    row = MPI.INT.Create_contiguous(4)
    row.Free()
    # This hangs a private duplicate on the communicator, which is part of the same leak.
    return comm.allreduce(value) if comm.size == 2 else None


for step in range(3):
    kept.append(bytearray(100_000))
    assert total(step) == 2 * step
request = world.isend("hello", dest=1 - world.rank)
assert world.recv() == "hello"
request.wait()
assert world.allreduce(1) == 2
