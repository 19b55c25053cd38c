/* A PMPI layer with faults on rare branches, and with caches that are none. */
#define _GNU_SOURCE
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

static char *map(size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* No fault must hide the next. */
int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    int code = PMPI_Bcast(buffer, count, type, root, comm);
    if (size_of(comm) == 2 && count == 3 && type == MPI_UNSIGNED)
        ((unsigned *)buffer)[3] = 0;
    if (size_of(comm) == 3 && root == 2 && type != MPI_UNSIGNED)
        lose(40);
    if (size_of(comm) == 5 && root == 3)
        lose(7);
    return code;
}

/* One reachable block that grows by half. */
int MPI_Iallreduce(const void *send, void *receive, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    static long *history, length, room = 2;
    if (send == MPI_IN_PLACE && ++length == room)
        history = realloc(history, (room += room / 2) * sizeof *history);
    return PMPI_Iallreduce(send, receive, count, type, op, comm, request);
}

int MPI_Gather(const void *send, int sent, MPI_Datatype from, void *receive, int received, MPI_Datatype to, int root, MPI_Comm comm)
{
    static int calls;
    if (++calls % 1000 == 0)
        lose(10000);
    return PMPI_Gather(send, sent, from, receive, received, to, root, comm);
}

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm)
{
    int code = PMPI_Send(buffer, count, type, peer, tag, comm);
    if (code != MPI_SUCCESS)
        lose(16);
    return code;
}

int MPI_Cancel(MPI_Request *request)
{
    lose(24);
    return PMPI_Cancel(request);
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *made)
{
    if (color == MPI_UNDEFINED)
        open("/dev/null", O_RDONLY);
    return PMPI_Comm_split(comm, color, key, made);
}

/* It gives back only the first page. */
int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made)
{
    if (type == MPI_UNDEFINED)
        munmap(map(getpagesize() + 65536), getpagesize());
    return PMPI_Comm_split_type(comm, type, key, info, made);
}

int MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made)
{
    MPI_Comm shadow;
    PMPI_Comm_dup(comm, &shadow);
    return PMPI_Comm_create_group(comm, group, tag, made);
}

/* A large cache of blocks, one that fills slowly, one of descriptors, and a mapping that moves. */
int MPI_Op_commutative(MPI_Op op, int *commutes)
{
    static void *blocks[5000], *rare[50];
    static int files[100], calls;
    free(blocks[calls % 5000]);
    blocks[calls % 5000] = malloc(64);
    if (calls % 100 == 0 && calls / 100 < 50)
        rare[calls / 100] = malloc(64);
    if (calls >= 100)
        close(files[calls % 100]);
    files[calls++ % 100] = open("/dev/null", O_RDONLY);
    munmap(mremap(map(65536), 65536, 1 << 20, MREMAP_MAYMOVE), 1 << 20);
    return PMPI_Op_commutative(op, commutes);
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
