// Correct programs on an MPI that keeps memory (see component.c), and one whose own handles take that memory.
#include "scenario.h"

static void broadcast(int bytes, int root)
{
    static char buffer[32 << 10];
    EACH(index, STEPS) MPI_Bcast(buffer, bytes, MPI_CHAR, root, MPI_COMM_WORLD), step();
}

SCENARIO(little)
{
    broadcast(100, 0);
}

SCENARIO(much)
{
    broadcast(32 << 10, 0);
}

SCENARIO(cached)
{
    broadcast(32 << 10, 1);
}

SCENARIO(handles)
{
    MPI_Comm comms[STEPS];
    EACH(index, STEPS) MPI_Comm_dup(MPI_COMM_WORLD, comms + index), step();
}
