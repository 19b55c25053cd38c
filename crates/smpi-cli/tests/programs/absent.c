/* Tests for functions that the simulator lacks, and calls one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#pragma weak MPI_Open_port
int MPI_Open_port(MPI_Info info, char *port), MPI_Close_port(const char *port), MPI_Comm_join(int fd, MPI_Comm *comm);

int main(int argc, char **argv)
{
    MPI_Comm comm;
    MPI_Init(&argc, &argv);
    int is_found = dlsym(RTLD_DEFAULT, "MPI_Comm_spawn") || dlsym(RTLD_DEFAULT, "MPIX_Comm_revoke");
    puts(MPI_Open_port || is_found ? "present" : "absent");
    if (argc > 1)
        MPI_Comm_join(0, &comm);
    MPI_Close_port("port");
    return MPI_Finalize();
}
