/* Makes a program of several scenarios, of which its argument picks one. Each runs on two ranks.
 * A comment in a scenario gives the finding that its line must have. There must be no other. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 120 };

static int rank, peer;
static void (*chosen)(void);

#define SCENARIO(name) \
    static void name(void); \
    __attribute__((constructor)) static void offer_##name(int argc, char **argv) \
    { \
        if (argc > 1 && !strcmp(argv[1], #name)) \
            chosen = name; \
    } \
    __attribute__((noinline)) static void name(void)

#define EACH(index, count) for (int index = 0; index < (count); index++)

static void step(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Keeps the optimiser from removing an allocation. */
static void use(const void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
}

int main(int argc, char **argv)
{
#ifdef THREAD_LEVEL
    int level;
    MPI_Init_thread(&argc, &argv, THREAD_LEVEL, &level);
#else
    MPI_Init(&argc, &argv);
#endif
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    chosen();
    return MPI_Finalize();
}
