/* Creates through a wrapper, from callers whose frames are alike, of varying size, and realigned. */
#include <mpi.h>

#define OWN_FRAME __attribute__((noinline))
void *volatile sink;

OWN_FRAME static void make(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
}

OWN_FRAME static void on_a_varying_frame(int bytes)
{
    char room[bytes];
    sink = room;
    make();
    sink = 0;
}

OWN_FRAME static void on_a_realigned_frame(int bytes)
{
    _Alignas(64) char aligned[64], *room = __builtin_alloca(bytes);
    sink = aligned;
    sink = room;
    make();
    sink = 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int round = 1; round <= 3; round++) {
        make(); /* CALLER */
        make(); /* CALLER */
        on_a_varying_frame(100 * round); /* CALLER */
        on_a_varying_frame(400 - 100 * round); /* CALLER */
        on_a_realigned_frame(100 * round); /* CALLER */
    }
    return MPI_Finalize();
}
