/* Exits from a handler, most likely while the probe counts a block. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void leave(int signal)
{
    exit(signal != SIGALRM);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Finalize();
    signal(SIGALRM, leave);
    for (ualarm(20000, 0);;) {
        void *volatile block = malloc(8);
        free(block);
    }
}
