// Misuse that both MPIs let pass, and legal programs that look like it.
#include "scenario.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int numbers[64], others[64];
static MPI_Request requests[4];

static MPI_Datatype pair_of(MPI_Datatype first, MPI_Datatype second)
{
    int lengths[] = {1, 1};
    MPI_Aint offsets[] = {0, 8};
    MPI_Datatype fields[] = {first, second}, type;
    MPI_Type_create_struct(2, lengths, offsets, fields, &type);
    MPI_Type_commit(&type);
    return type;
}

static MPI_Datatype every(int stride)
{
    MPI_Datatype type;
    MPI_Type_vector(4, 1, stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static MPI_Win window_of_numbers()
{
    MPI_Win window;
    int *base;
    MPI_Win_allocate(sizeof numbers, sizeof *numbers, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_fence(0, window);
    return window;
}

SCENARIO(column_received_as_floats)
{
    MPI_Datatype column = every(2);
    if (rank)
        MPI_Send(numbers, 1, column, 0, 3, WORLD); // misuse message
    else
        MPI_Recv(numbers, 9, MPI_FLOAT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
    MPI_Type_free(&column);
}

SCENARIO(fields_swapped)
{
    MPI_Datatype type = rank ? pair_of(MPI_INT, MPI_FLOAT) : pair_of(MPI_FLOAT, MPI_INT);
    if (rank)
        MPI_Send(numbers, 2, type, 0, 0, WORLD); // misuse message
    else
        MPI_Recv(numbers, 2, type, 1, 0, WORLD, IGNORE);
    MPI_Type_free(&type);
}

SCENARIO(equal_representations)
{
    if (rank) {
        MPI_Send(numbers, 2, MPI_INT, 0, 0, WORLD); // remark misuse message
        MPI_Send(numbers, 2, MPI_INT, 0, 1, WORLD);
        MPI_Send(numbers, 2, MPI_INT, 0, 2, WORLD);
        MPI_Send(numbers, 0, MPI_INT, 0, 3, WORLD);
    } else {
        MPI_Recv(numbers, 2, MPI_UNSIGNED, 1, 0, WORLD, IGNORE);
        MPI_Recv(numbers, 8, MPI_PACKED, 1, 1, WORLD, IGNORE);
        MPI_Recv(numbers, 1, MPI_2INT, 1, 2, WORLD, IGNORE);
        MPI_Recv(numbers, 1, MPI_DOUBLE, 1, 3, WORLD, IGNORE);
    }
}

SCENARIO(one_tag_on_two_communicators)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Send(numbers, 1, MPI_INT, peer, 0, copy); // leak message x2
    MPI_Sendrecv(numbers, 1, MPI_FLOAT, peer, 0, others, 1, MPI_FLOAT, peer, 0, WORLD, IGNORE);
    MPI_Comm_free(&copy);
}

SCENARIO(operators_differ_late)
{
    EACH(index, 50) {
        step();
        MPI_Allreduce(numbers, others, 1, MPI_INT, rank && index == 37 ? MPI_MAX : MPI_SUM, WORLD); // misuse comm
    }
}

SCENARIO(gather_of_another_type)
{
    MPI_Comm team;
    MPI_Comm_split(WORLD, 0, peer, &team);
    MPI_Gather(numbers, 1, rank ? MPI_INT : MPI_FLOAT, others, 1, MPI_INT, 0, team); // misuse comm
    MPI_Comm_free(&team);
}

SCENARIO(arguments_that_do_not_matter)
{
    int counts[] = {0, 3}, offsets[] = {0, 0};
    MPI_Gather(rank ? numbers : MPI_IN_PLACE, rank, rank ? MPI_INT : MPI_DOUBLE, others, 1 - rank, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD);
    MPI_Gatherv(numbers, counts[rank], rank ? MPI_INT : MPI_FLOAT, others, counts, offsets, MPI_INT, 0, WORLD);
    void *result = malloc(rank ? sizeof(int) : 1);
    MPI_Exscan(numbers, result, 1, MPI_INT, MPI_SUM, WORLD);
    free(result);
    EACH(index, 2) MPI_Irecv(numbers, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, requests + index);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

SCENARIO(strides_that_interleave)
{
    MPI_Datatype type = every(2);
    EACH(tag, 2) MPI_Irecv(numbers + tag, 1, type, peer, tag, WORLD, requests + tag);
    EACH(tag, 2) MPI_Send(others, 4, MPI_INT, peer, tag, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Type_free(&type);
}

SCENARIO(strides_that_meet)
{
    MPI_Datatype first = every(2), second = every(3);
    MPI_Irecv(numbers, 1, first, peer, 0, WORLD, requests);
    MPI_Irecv(numbers + 1, 1, second, peer, 1, WORLD, requests + 1); // misuse memory
    EACH(tag, 2) MPI_Send(others, 4, MPI_INT, peer, tag, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Type_free(&first), MPI_Type_free(&second);
}

SCENARIO(persistent_send_changed)
{
    MPI_Send_init(numbers, 4, MPI_INT, peer, 0, WORLD, requests); // misuse memory
    EACH(index, 3) {
        MPI_Start(requests);
        MPI_Recv(others, 4, MPI_INT, peer, 0, WORLD, IGNORE);
        numbers[3] += index;
        MPI_Wait(requests, IGNORE);
    }
    MPI_Request_free(requests);
}

SCENARIO(one_buffer_for_every_send)
{
    EACH(index, 4) numbers[0] = index, MPI_Isend(numbers, 1, MPI_INT, peer, 0, WORLD, requests + index); // misuse memory
    EACH(index, 4) MPI_Recv(others, 1, MPI_INT, peer, 0, WORLD, IGNORE);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

SCENARIO(room_for_one_rank)
{
    void *block = malloc(sizeof(int));
    MPI_Allgather(numbers, 1, MPI_INT, block, 1, MPI_INT, WORLD); // misuse memory
    free(block);
}

SCENARIO(changed_once_known_complete)
{
    MPI_Isend(numbers, 4, MPI_INT, peer, 0, WORLD, requests);
    MPI_Recv(others, 4, MPI_INT, peer, 0, WORLD, IGNORE);
    for (int is_complete = 0; !is_complete;)
        MPI_Request_get_status(requests[0], &is_complete, IGNORE);
    numbers[0]++;
    MPI_Wait(requests, IGNORE);
}

SCENARIO(freed_while_pending)
{
    void *block = calloc(4, sizeof(int));
    MPI_Isend(block, 4, MPI_INT, peer, 0, WORLD, requests);
    MPI_Recv(others, 4, MPI_INT, peer, 0, WORLD, IGNORE);
    free(block); // misuse memory
    MPI_Wait(requests, IGNORE);
}

SCENARIO(past_the_block)
{
    void *block = calloc(3, sizeof(int));
    MPI_Sendrecv(block, 4, MPI_INT, peer, 0, others, 4, MPI_INT, peer, 0, WORLD, IGNORE); // misuse memory
    free(block);
}

SCENARIO(puts_that_meet)
{
    MPI_Win window = window_of_numbers();
    MPI_Put(numbers, 3, MPI_INT, 0, 2 * rank, 3, MPI_INT, window); // misuse win
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

SCENARIO(accesses_that_may_meet)
{
    MPI_Win window = window_of_numbers();
    EACH(index, 3) {
        MPI_Put(numbers, 2, MPI_INT, 0, 2 * (index % 2 ? rank : peer), 2, MPI_INT, window);
        MPI_Accumulate(numbers, 1, MPI_INT, 0, 10, 1, MPI_INT, MPI_SUM, window);
        MPI_Get(others, 1, MPI_INT, 0, 11, 1, MPI_INT, window);
        MPI_Win_fence(index == 2 ? MPI_MODE_NOSUCCEED : 0, window);
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    EACH(index, 2) MPI_Put(numbers, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_Win_flush(0, window);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
}

SCENARIO(tags_that_never_meet)
{
    if (rank)
        MPI_Send(numbers, 1, MPI_INT, 0, 1, WORLD); // misuse message
    else
        MPI_Irecv(others, 1, MPI_INT, 1, 2, WORLD, requests);
    step();
}

SCENARIO(communicators_that_never_meet)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    if (rank)
        MPI_Send(numbers, 1, MPI_INT, 0, 1, copy); // misuse message
    else
        MPI_Irecv(others, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, requests), MPI_Request_free(requests);
    step();
    MPI_Comm_free(&copy);
}

SCENARIO(window_past_its_block)
{
    MPI_Win window;
    void *block = malloc(16);
    MPI_Win_create(block, 20, 1, MPI_INFO_NULL, WORLD, &window); // misuse memory
    MPI_Win_free(&window);
    free(block);
}

static MPI_Win window_over_numbers()
{
    MPI_Win window;
    MPI_Win_create(numbers, sizeof numbers, sizeof *numbers, MPI_INFO_NULL, WORLD, &window);
    return window;
}

SCENARIO(get_into_what_is_got)
{
    MPI_Win window = window_over_numbers();
    MPI_Win_fence(0, window);
    if (rank)
        MPI_Get(numbers + 3, 2, MPI_INT, 0, 20, 2, MPI_INT, window);
    else
        MPI_Get(others, 4, MPI_INT, 1, 0, 4, MPI_INT, window); // misuse win
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

SCENARIO(store_to_what_is_got)
{
    MPI_Win window = window_over_numbers();
    MPI_Win_fence(0, window);
    MPI_Get(others, 4, MPI_INT, peer, 0, 4, MPI_INT, window); // misuse win
    numbers[3 + rank] = 1;
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

SCENARIO(puts_under_shared_locks)
{
    MPI_Win window = window_over_numbers();
    MPI_Win_lock_all(0, window);
    MPI_Put(others, 2, MPI_INT, 0, rank, 2, MPI_INT, window); // misuse win
    MPI_Win_flush(0, window);
    MPI_Win_unlock_all(window);
    step();
    MPI_Win_free(&window);
}

SCENARIO(shared_locks_in_order)
{
    MPI_Win window = window_over_numbers();
    int one = 1, flag = 0;
    MPI_Win_lock_all(0, window);
    EACH(turn, 2) {
        if (rank == turn)
            MPI_Put(others, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_Win_flush(0, window);
        step();
    }
    if (rank)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORE);
    MPI_Put(others, 1, MPI_INT, 0, 1, 1, MPI_INT, window), MPI_Win_flush(0, window);
    if (!rank)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    step();
    while (rank && !flag)
        MPI_Fetch_and_op(NULL, &flag, MPI_INT, 1, 9, MPI_NO_OP, window), MPI_Win_flush(1, window);
    MPI_Put(others, 1, MPI_INT, 1, 2, 1, MPI_INT, window), MPI_Win_flush(1, window);
    if (!rank)
        MPI_Accumulate(&one, 1, MPI_INT, 1, 9, 1, MPI_INT, MPI_REPLACE, window);
    MPI_Win_unlock_all(window);
    step();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(others, 1, MPI_INT, 0, 3, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
}

SCENARIO(a_flush_polls_and_a_get_fills_part_of_its_buffer)
{
    numbers[0] = 0;
    MPI_Win window = window_over_numbers();
    int one = 1;
    MPI_Win_lock_all(0, window);
    if (rank) {
        do
            MPI_Win_flush(1, window);
        while (!*(volatile int *)numbers);
        MPI_Put(numbers, 1, MPI_INT, 0, 1, 1, MPI_INT, window);
    } else {
        MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    }
    MPI_Win_unlock_all(window);
    step();
    MPI_Win_fence(0, window);
    MPI_Get(rank ? others : numbers, rank ? 1 : 4, MPI_INT, peer, rank ? 3 : 8, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

SCENARIO(stores_in_order)
{
    MPI_Win window = window_over_numbers();
    EACH(turn, 3) {
        numbers[0] = turn + 1;
        MPI_Win_fence(0, window);
        numbers[1] = turn + 1;
        MPI_Get(numbers + 2, 1, MPI_INT, peer, 0, 1, MPI_INT, window);
        MPI_Put(numbers, 1, MPI_INT, peer, 3, 1, MPI_INT, window);
        MPI_Win_fence(turn == 2 ? MPI_MODE_NOSUCCEED : 0, window);
    }
    numbers[4] = 1;
    MPI_Sendrecv(NULL, 0, MPI_INT, peer, 0, NULL, 0, MPI_INT, peer, 0, WORLD, IGNORE);
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window);
    MPI_Get(others, 1, MPI_INT, peer, 4, 1, MPI_INT, window);
    MPI_Win_unlock(peer, window);
    MPI_Win_free(&window);
}

SCENARIO(block_of_a_collective_changed)
{
    int counts[] = {1, 1}, offsets[] = {4, 2};
    MPI_Ialltoallv(numbers, counts, offsets, MPI_INT, others, counts, offsets, MPI_INT, WORLD, requests);
    numbers[0]++, numbers[3]++;
    MPI_Wait(requests, IGNORE);
    MPI_Ialltoallv(numbers, counts, offsets, MPI_INT, others, counts, offsets, MPI_INT, WORLD, requests); // misuse memory
    numbers[2]++;
    MPI_Wait(requests, IGNORE);
}

SCENARIO(roots_that_never_meet)
{
    MPI_Bcast(numbers, 1, MPI_INT, rank, WORLD); // misuse comm
}

SCENARIO(accumulates_of_two_types)
{
    MPI_Win window = window_of_numbers();
    MPI_Accumulate(numbers, 2, rank ? MPI_INT : MPI_UNSIGNED, 0, 8 + rank, 2, rank ? MPI_INT : MPI_UNSIGNED, MPI_SUM, window);
    MPI_Accumulate(numbers, 2, rank ? MPI_INT : MPI_FLOAT, 0, rank, 2, rank ? MPI_INT : MPI_FLOAT, MPI_SUM, window); // misuse win
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

SCENARIO(windows_of_two_units)
{
    MPI_Win window = window_over_numbers(), wide;
    double *base;
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, WORLD, &base, &wide);
    MPI_Win_fence(0, window);
    MPI_Get(others, 1, MPI_INT, peer, 1, 1, MPI_INT, window);
    numbers[2] = 1;
    MPI_Win_fence(0, window);
    MPI_Win_free(&window), MPI_Win_free(&wide);
}
