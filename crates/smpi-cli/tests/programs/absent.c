/* Tests for one function that the simulator lacks, and calls another. */
#include <mpi.h>
#include <stdio.h>

#pragma weak MPI_Open_port
int MPI_Open_port(MPI_Info info, char *port), MPI_Close_port(const char *port);

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    puts(MPI_Open_port ? "present" : "absent");
    MPI_Close_port("port");
    return MPI_Finalize();
}
