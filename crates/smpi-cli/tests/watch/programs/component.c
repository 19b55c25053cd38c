/* Stands for a part of the MPI. A broadcast keeps as many bytes as it sends: for ever from root 0, and in a bounded
 * cache from root 1. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

enum { CACHED = 40 };

void *kept[CACHED + 1];

int PMPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    static int calls;
    static __typeof__(&PMPI_Bcast) real;
    if (!real)
        real = dlsym(RTLD_NEXT, "PMPI_Bcast");
    void **slot = &kept[root ? calls++ % CACHED : CACHED];
    if (root)
        free(*slot);
    *slot = malloc(count);
    return real(buffer, count, type, root, comm);
}
