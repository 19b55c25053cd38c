/* A layer over MPICH that is an MPI to the probe, with a function that no table has. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

int PMPI_Init(int *argc, char ***argv)
{
    return REAL(PMPI_Init)(argc, argv);
}

int MPIX_Get_future_info(MPI_Info *info)
{
    return REAL(PMPI_Info_create)(info);
}
