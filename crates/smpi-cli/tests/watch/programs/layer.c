/* A PMPI layer with faults on rare branches, and with caches that are none. */
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *volatile lost;

static int size_of(MPI_Comm comm)
{
    int size;
    PMPI_Comm_size(comm, &size);
    return size;
}

static void lose(size_t bytes)
{
    lost = malloc(bytes);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    if (size_of(comm) == 3 && root == 2 && type != MPI_UNSIGNED)
        lose(40);
    return PMPI_Bcast(buffer, count, type, root, comm);
}

/* One reachable block that doubles. */
int MPI_Iallreduce(const void *send, void *receive, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    static long *history, length;
    if (send == MPI_IN_PLACE && size_of(comm) == 2 && (++length & (length - 1)) == 0)
        history = realloc(history, length * sizeof *history);
    return PMPI_Iallreduce(send, receive, count, type, op, comm, request);
}

int MPI_Gather(const void *send, int sent, MPI_Datatype from, void *receive, int received, MPI_Datatype to, int root, MPI_Comm comm)
{
    static int calls;
    if (size_of(comm) == 2 && ++calls % 100 == 0)
        lose(1000);
    return PMPI_Gather(send, sent, from, receive, received, to, root, comm);
}

/* A wrong result on two ranks, which must not hide the leak on three. */
int MPI_Scan(const void *send, void *receive, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    int code = PMPI_Scan(send, receive, count, type, op, comm);
    if (size_of(comm) == 2 && count == 3 && type == MPI_UNSIGNED)
        ((unsigned *)receive)[3] = 0;
    if (size_of(comm) == 3)
        lose(8);
    return code;
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *made)
{
    int code = PMPI_Comm_split(comm, color, key, made);
    if (color == MPI_UNDEFINED && size_of(comm) == 2)
        open("/dev/null", O_RDONLY);
    return code;
}

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made)
{
    if (type == MPI_UNDEFINED)
        lost = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return PMPI_Comm_split_type(comm, type, key, info, made);
}

int MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made)
{
    MPI_Comm shadow;
    PMPI_Comm_dup(comm, &shadow);
    return PMPI_Comm_create_group(comm, group, tag, made);
}

/* Bounded caches of blocks and of descriptors. */
int MPI_Group_union(MPI_Group first, MPI_Group second, MPI_Group *made)
{
    static void *blocks[3000];
    static int files[100], calls;
    free(blocks[calls % 3000]);
    blocks[calls % 3000] = malloc(64);
    if (calls >= 100)
        close(files[calls % 100]);
    files[calls++ % 100] = open("/dev/null", O_RDONLY);
    return PMPI_Group_union(first, second, made);
}

int MPI_Comm_idup(MPI_Comm comm, MPI_Comm *made, MPI_Request *request)
{
    if (size_of(comm) == 2)
        abort();
    return PMPI_Comm_idup(comm, made, request);
}

int MPI_Info_dup(MPI_Info info, MPI_Info *made)
{
    for (;;)
        pause();
}
