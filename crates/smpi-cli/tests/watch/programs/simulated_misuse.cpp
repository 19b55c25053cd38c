// Misuse that only the simulator shows, and legal programs that look like it.
#include "scenario.h"

static volatile int numbers[4];
static int one = 1;

static MPI_Win window_over_numbers()
{
    MPI_Win window;
    MPI_Win_create((void *)numbers, sizeof numbers, sizeof *numbers, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    return window;
}

SCENARIO(store_where_another_puts)
{
    MPI_Win window = window_over_numbers();
    MPI_Win_fence(0, window);
    if (rank)
        numbers[1] = 7;
    else
        MPI_Put(&one, 1, MPI_INT, 1, 1, 1, MPI_INT, window); // misuse win
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

SCENARIO(flag_that_is_reset_once_seen)
{
    MPI_Win window = window_over_numbers();
    MPI_Win_lock_all(0, window);
    step();
    if (!rank)
        MPI_Accumulate(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_REPLACE, window), MPI_Win_flush(1, window);
    while (rank && !numbers[0])
        MPI_Win_flush(0, window);
    numbers[0] = 2;
    step();
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

SCENARIO(window_without_memory)
{
    MPI_Win window;
    MPI_Win_create(NULL, 4 * rank, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window); // misuse memory
    MPI_Win_free(&window);
}
