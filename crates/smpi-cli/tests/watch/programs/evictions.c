/* A PMPI layer whose slow call fills a cache, and then loses one in ten of the blocks that it evicts. */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

int MPI_Info_create(MPI_Info *info)
{
    enum { ENTRIES = 900 };
    static void *blocks[ENTRIES];
    static int calls;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 4000; clock() < end;)
        ;
    if (calls % 10)
        free(blocks[calls % ENTRIES]);
    blocks[calls++ % ENTRIES] = malloc(32);
    return PMPI_Info_create(info);
}
