/* Builds the random graph of blocks that its argument seeds, and drops some of its roots.
 * Without -DWITH_MPI it is for LeakSanitizer. The test gives each block a line and a size of its own. */
#include <stdlib.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { BLOCKS = 300, LINKS = 3, ROOTS = 12 };

void *volatile roots[ROOTS];
static void **blocks[BLOCKS];

__attribute__((noinline)) static void build(void)
{
#include "allocations.h"
    for (int index = 0; index < BLOCKS; index++)
        for (int link = rand() % (LINKS + 1); link--;)
            blocks[index][link] = blocks[rand() % BLOCKS] + rand() % 2;
    for (int index = 0; index < ROOTS; index++)
        roots[index] = blocks[rand() % BLOCKS];
    for (int index = 0; index < BLOCKS; index++)
        blocks[index] = NULL;
}

int main(int argc, char **argv)
{
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
#endif
    srand(atoi(argv[argc - 1]));
    build();
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}
