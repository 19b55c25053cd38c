/* The life cycle of each kind of object: make it, use it and free it. Each is correct on any number of ranks from its own.
 *
 * CYCLE takes the two parts of the case's name, the fewest ranks, and how many cycles must keep nothing.
 * Reproducers are cut from this file as from sweep.c. */

static int data[LARGE], result[LARGE];

static int next(void)
{
    return (rank + 1) % size;
}

static int previous(void)
{
    return (rank + size - 1) % size;
}

static void use_and_free(MPI_Comm comm)
{
    if (comm == MPI_COMM_NULL)
        return;
    MPI_Allreduce(data, result, 1, MPI_INT, MPI_SUM, comm);
    MPI_Comm_free(&comm);
}

CYCLE(comm, dup, 1, MANY)
{
    MPI_Comm comm;
    MPI_Comm_dup(world, &comm);
    use_and_free(comm);
}

CYCLE(comm, idup, 1, MANY)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_idup(world, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    use_and_free(comm);
}

CYCLE(comm, split, 1, MANY)
{
    MPI_Comm comm;
    MPI_Comm_split(world, rank % 2, -rank, &comm);
    use_and_free(comm);
    MPI_Comm_split(world, rank ? 0 : MPI_UNDEFINED, 0, &comm);
    use_and_free(comm);
}

CYCLE(comm, split_type, 1, MANY)
{
    MPI_Comm comm;
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    use_and_free(comm);
    MPI_Comm_split_type(world, rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, 0, MPI_INFO_NULL, &comm);
    use_and_free(comm);
}

CYCLE(comm, create, 1, MANY)
{
    MPI_Group all, others;
    MPI_Comm comm;
    MPI_Comm_group(world, &all);
    MPI_Group_excl(all, size > 1, (int[]){0}, &others);
    MPI_Comm_create(world, others, &comm);
    MPI_Group_free(&others);
    MPI_Group_free(&all);
    use_and_free(comm);
}

CYCLE(comm, create_group, 1, MANY)
{
    MPI_Group all;
    MPI_Comm comm;
    MPI_Comm_group(world, &all);
    MPI_Comm_create_group(world, all, 1, &comm);
    MPI_Group_free(&all);
    use_and_free(comm);
}

CYCLE(comm, group_ranges, 1, MANY)
{
    MPI_Group all, groups[7];
    int even[1][3] = {{0, size - 1, 2}}, first = 0, found;
    MPI_Comm_group(world, &all);
    MPI_Group_incl(all, 1, &first, &groups[0]);
    MPI_Group_excl(all, 1, &first, &groups[1]);
    MPI_Group_range_incl(all, 1, even, &groups[2]);
    MPI_Group_range_excl(all, 1, even, &groups[3]);
    MPI_Group_union(groups[0], groups[3], &groups[4]);
    MPI_Group_intersection(groups[1], groups[2], &groups[5]);
    MPI_Group_difference(all, groups[2], &groups[6]);
    MPI_Group_translate_ranks(all, 1, &first, groups[2], &found);
    MPI_Group_compare(all, groups[4], &found);
    for (int index = 0; index < 7; index++)
        if (groups[index] != MPI_GROUP_EMPTY) MPI_Group_free(&groups[index]);
    MPI_Group_free(&all);
}

static MPI_Comm even_and_odd(void)
{
    MPI_Comm half, both;
    MPI_Comm_split(world, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, world, !(rank % 2), 5, &both);
    MPI_Comm_free(&half);
    return both;
}

CYCLE(intercomm, barrier, 2, MANY)
{
    MPI_Comm both = even_and_odd();
    MPI_Barrier(both);
    MPI_Comm_free(&both);
}

CYCLE(intercomm, merge, 2, MANY)
{
    MPI_Comm both = even_and_odd(), merged;
    MPI_Intercomm_merge(both, rank % 2, &merged);
    MPI_Comm_free(&both);
    use_and_free(merged);
}

CYCLE(intercomm, constructors, 2, MANY)
{
    MPI_Comm both = even_and_odd(), comm;
    MPI_Group remote;
    MPI_Comm_remote_group(both, &remote);
    MPI_Group_free(&remote);
    MPI_Comm_dup(both, &comm);
    use_and_free(comm);
    MPI_Comm_split(both, 0, -rank, &comm);
    use_and_free(comm);
    MPI_Comm_free(&both);
}

CYCLE(intercomm, rooted, 2, SOME)
{
    MPI_Comm both = even_and_odd();
    int root = rank % 2 ? 0 : rank ? MPI_PROC_NULL : MPI_ROOT;
    MPI_Bcast(data, 3, MPI_INT, root, both);
    MPI_Reduce(data, result, 3, MPI_INT, MPI_SUM, root, both);
    MPI_Gather(data, 3, MPI_INT, result, 3, MPI_INT, root, both);
    MPI_Scatter(data, 3, MPI_INT, result, 3, MPI_INT, root, both);
    MPI_Comm_free(&both);
}

CYCLE(intercomm, unrooted, 2, SOME)
{
    MPI_Comm both = even_and_odd();
    MPI_Allgather(data, 3, MPI_INT, result, 3, MPI_INT, both);
    MPI_Alltoall(data, 3, MPI_INT, result, 3, MPI_INT, both);
    use_and_free(both);
}

CYCLE(topo, cartesian, 1, MANY)
{
    MPI_Comm grid, row;
    int sizes[2] = {0, 0}, from, to;
    MPI_Dims_create(size, 2, sizes);
    MPI_Cart_create(world, 2, sizes, (int[]){1, 0}, 1, &grid);
    MPI_Cart_shift(grid, 0, 1, &from, &to);
    MPI_Cart_sub(grid, (int[]){1, 0}, &row);
    use_and_free(grid);
    use_and_free(row);
}

CYCLE(topo, graph, 1, MANY)
{
    MPI_Comm graph, copy;
    int ends[size], edges[size];
    for (int node = 0; node < size; node++)
        ends[node] = node + 1, edges[node] = (node + 1) % size;
    MPI_Graph_create(world, size, ends, edges, 0, &graph);
    MPI_Comm_dup(graph, &copy);
    use_and_free(graph);
    use_and_free(copy);
}

CYCLE(topo, dist_graph, 1, MANY)
{
    MPI_Comm graph;
    int one = 1, from = previous(), to = next();
    MPI_Dist_graph_create(world, 1, &rank, &one, &to, &one, MPI_INFO_NULL, 0, &graph);
    use_and_free(graph);
    MPI_Dist_graph_create_adjacent(world, 1, &from, &one, 1, &to, &one, MPI_INFO_NULL, 0, &graph);
    use_and_free(graph);
}

CYCLE(topo, neighbor_alltoall, 1, SOME)
{
    MPI_Comm line;
    int counts[2] = {1, 1}, at[2] = {0, 1};
    MPI_Datatype types[2] = {MPI_INT, MPI_INT};
    MPI_Aint bytes[2] = {0, sizeof(int)};
    MPI_Cart_create(world, 1, &size, (int[]){0}, 0, &line);
    MPI_Neighbor_allgather(data, 1, MPI_INT, result, 1, MPI_INT, line);
    MPI_Neighbor_allgatherv(data, 1, MPI_INT, result, counts, at, MPI_INT, line);
    MPI_Neighbor_alltoall(data, 1, MPI_INT, result, 1, MPI_INT, line);
    MPI_Neighbor_alltoallv(data, counts, at, MPI_INT, result, counts, at, MPI_INT, line);
    MPI_Neighbor_alltoallw(data, counts, bytes, types, result, counts, bytes, types, line);
    MPI_Comm_free(&line);
}

CYCLE(topo, ineighbor_allgather, 1, SOME)
{
    MPI_Comm line;
    MPI_Request requests[2];
    MPI_Cart_create(world, 1, &size, (int[]){0}, 0, &line);
    MPI_Ineighbor_allgather(data, 1, MPI_INT, result, 1, MPI_INT, line, &requests[0]);
    MPI_Ineighbor_alltoall(data, 1, MPI_INT, result + 2, 1, MPI_INT, line, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&line);
}

/* The datatype is freed while the messages are under way. */
static void send_and_free(MPI_Datatype type)
{
    MPI_Request requests[2];
    MPI_Type_commit(&type);
    MPI_Irecv(result, 1, type, rank, 0, world, &requests[0]);
    MPI_Isend(data, 1, type, rank, 0, world, &requests[1]);
    MPI_Type_free(&type);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

CYCLE(datatype, constructors, 1, MANY)
{
    MPI_Datatype types[10], parts[2] = {MPI_INT, MPI_DOUBLE};
    int lengths[2] = {1, 2}, at[2] = {0, 4};
    MPI_Aint bytes[2] = {0, 16};
    MPI_Type_contiguous(3, MPI_INT, &types[0]);
    MPI_Type_vector(3, 1, 2, types[0], &types[1]);
    MPI_Type_create_hvector(3, 1, 16, MPI_INT, &types[2]);
    MPI_Type_indexed(2, lengths, at, MPI_INT, &types[3]);
    MPI_Type_create_hindexed(2, lengths, bytes, MPI_INT, &types[4]);
    MPI_Type_create_indexed_block(2, 2, at, MPI_INT, &types[5]);
    MPI_Type_create_hindexed_block(2, 2, bytes, MPI_INT, &types[6]);
    MPI_Type_create_struct(2, lengths, bytes, parts, &types[7]);
    MPI_Type_create_resized(types[7], 0, 64, &types[8]);
    MPI_Type_dup(types[1], &types[9]);
    for (int index = 0; index < 10; index++)
        send_and_free(types[index]);
}

CYCLE(datatype, subarray, 1, MANY)
{
    MPI_Datatype type;
    MPI_Type_create_subarray(2, (int[]){8, 8}, (int[]){2, 3}, (int[]){1, 1}, MPI_ORDER_C, MPI_INT, &type);
    send_and_free(type);
    MPI_Type_create_subarray(3, (int[]){4, 4, 4}, (int[]){2, 3, 1}, (int[]){1, 1, 0}, MPI_ORDER_FORTRAN, MPI_INT, &type);
    send_and_free(type);
}

CYCLE(datatype, darray, 1, MANY)
{
    MPI_Datatype type;
    int ways[2] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK}, blocks[2] = {3, MPI_DISTRIBUTE_DFLT_DARG};
    MPI_Type_create_darray(size, rank, 2, (int[]){64, 4}, ways, blocks, (int[]){size, 1}, MPI_ORDER_C, MPI_INT, &type);
    send_and_free(type);
}

CYCLE(datatype, contents, 1, MANY)
{
    MPI_Datatype inner, outer, found;
    int numbers[3];
    MPI_Aint addresses[1];
    MPI_Type_contiguous(2, MPI_INT, &inner);
    MPI_Type_vector(2, 1, 2, inner, &outer);
    MPI_Type_free(&inner);
    MPI_Type_get_contents(outer, 3, 0, 1, numbers, addresses, &found);
    MPI_Type_free(&outer);
    MPI_Type_free(&found);
}

CYCLE(datatype, pack, 1, MANY)
{
    MPI_Datatype type;
    char packed[256];
    int written = 0, read = 0;
    MPI_Type_vector(4, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Pack(data, 2, type, packed, sizeof packed, &written, world);
    MPI_Unpack(packed, written, &read, result, 2, type, world);
    MPI_Type_free(&type);
}

static void add(void *from, void *to, int *count, MPI_Datatype *type)
{
    for (int index = 0; index < *count; index++)
        ((int *)to)[index] += ((int *)from)[index];
}

CYCLE(op, user, 1, MANY)
{
    for (int commutes = 0; commutes < 2; commutes++) {
        MPI_Op op;
        MPI_Op_create(add, commutes, &op);
        MPI_Reduce_local(data, result, 4, MPI_INT, op);
        MPI_Op_free(&op);
    }
}

CYCLE(op, predefined, 1, SOME)
{
    MPI_Op ops[] = {MPI_MAX, MPI_MIN, MPI_SUM, MPI_PROD, MPI_LAND, MPI_BAND, MPI_LOR, MPI_BOR, MPI_LXOR, MPI_BXOR};
    for (int index = 0; index < 10; index++)
        MPI_Allreduce(data, result, 4, MPI_INT, ops[index], world);
    MPI_Allreduce(data, result, 4, MPI_2INT, MPI_MAXLOC, world);
    MPI_Allreduce(data, result, 4, MPI_DOUBLE_INT, MPI_MINLOC, world);
    MPI_Allreduce(data, result, 4, MPI_DOUBLE, MPI_SUM, world);
}

CYCLE(info, entries, 1, MANY)
{
    MPI_Info info, copy;
    MPI_Info_create(&info);
    MPI_Info_set(info, "first", "a value");
    MPI_Info_set(info, "first", "another value");
    MPI_Info_set(info, "second", "a value");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "first");
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
}

CYCLE(info, hints, 1, MANY)
{
    MPI_Info info, used;
    MPI_Comm comm;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Comm_dup_with_info(world, info, &comm);
    MPI_Comm_set_info(comm, info);
    MPI_Comm_get_info(comm, &used);
    MPI_Info_free(&used);
    MPI_Info_free(&info);
    MPI_Comm_free(&comm);
}

CYCLE(attr, comm, 1, MANY)
{
    MPI_Comm comm, copy;
    int key;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_dup(world, &comm);
    MPI_Comm_set_attr(comm, key, data);
    MPI_Comm_set_attr(comm, key, result);
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_delete_attr(comm, key);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&copy);
}

CYCLE(attr, datatype, 1, MANY)
{
    MPI_Datatype type, copy;
    int key;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, key, data);
    MPI_Type_dup(type, &copy);
    MPI_Type_delete_attr(type, key);
    MPI_Type_free_keyval(&key);
    MPI_Type_free(&type);
    MPI_Type_free(&copy);
}

static MPI_Win allocated(void)
{
    MPI_Win win;
    void *memory;
    MPI_Win_allocate(64 * sizeof(int), sizeof(int), MPI_INFO_NULL, world, &memory, &win);
    return win;
}

CYCLE(attr, win, 1, FEW)
{
    MPI_Win win = allocated();
    int key;
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, &key, NULL);
    MPI_Win_set_attr(win, key, data);
    MPI_Win_set_name(win, "a window");
    MPI_Win_free_keyval(&key);
    MPI_Win_free(&win);
}

CYCLE(attr, names, 1, SOME)
{
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Comm_dup(world, &comm);
    MPI_Comm_set_name(comm, "one name");
    MPI_Comm_set_name(comm, "another name");
    MPI_Comm_free(&comm);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_name(type, "one name");
    MPI_Type_set_name(type, "another name");
    MPI_Type_free(&type);
}

static void ignore_error(MPI_Comm *comm, int *code, ...)
{
}

CYCLE(errhandler, comm, 1, MANY)
{
    MPI_Comm comm;
    MPI_Errhandler handler, found;
    MPI_Comm_create_errhandler(ignore_error, &handler);
    MPI_Comm_dup(world, &comm);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_get_errhandler(comm, &found);
    MPI_Errhandler_free(&found);
    MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
    MPI_Comm_free(&comm);
}

static void ignore_window_error(MPI_Win *win, int *code, ...)
{
}

CYCLE(errhandler, win, 1, FEW)
{
    MPI_Win win = allocated();
    MPI_Errhandler handler;
    MPI_Win_create_errhandler(ignore_window_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_free(&win);
}

CYCLE(memory, alloc_mem, 1, SOME)
{
    for (MPI_Aint bytes = 1; bytes <= 1 << 20; bytes <<= 10) {
        void *memory;
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory);
        MPI_Free_mem(memory);
    }
}

CYCLE(p2p, standard, 1, SOME)
{
    for (int count = 0; count <= LARGE; count = 30 * count + 2) {
        MPI_Request request;
        MPI_Irecv(result, count, MPI_INT, previous(), 0, world, &request);
        MPI_Send(data, count, MPI_INT, next(), 0, world);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Isend(data, count, MPI_INT, next(), 0, world, &request);
        MPI_Recv(result, count, MPI_INT, previous(), 0, world, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

CYCLE(p2p, synchronous, 1, MANY)
{
    MPI_Request request;
    MPI_Irecv(result, 1, MPI_INT, previous(), 0, world, &request);
    MPI_Ssend(data, 1, MPI_INT, next(), 0, world);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Issend(data, 1, MPI_INT, next(), 0, world, &request);
    MPI_Recv(result, 1, MPI_INT, previous(), 0, world, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

CYCLE(p2p, ready, 1, MANY)
{
    MPI_Request requests[3];
    MPI_Irecv(result, 1, MPI_INT, previous(), 0, world, &requests[0]);
    MPI_Irecv(result + 1, 1, MPI_INT, previous(), 0, world, &requests[1]);
    MPI_Barrier(world);
    MPI_Rsend(data, 1, MPI_INT, next(), 0, world);
    MPI_Irsend(data, 1, MPI_INT, next(), 0, world, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

CYCLE(p2p, buffered, 1, SOME)
{
    static char room[1 << 20];
    void *detached;
    int bytes;
    MPI_Request request;
    MPI_Buffer_attach(room, sizeof room);
    MPI_Bsend(data, 100, MPI_INT, next(), 0, world);
    MPI_Ibsend(data, LARGE, MPI_INT, next(), 1, world, &request);
    MPI_Recv(result, 100, MPI_INT, previous(), 0, world, MPI_STATUS_IGNORE);
    MPI_Recv(result, LARGE, MPI_INT, previous(), 1, world, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&detached, &bytes);
}

CYCLE(p2p, sendrecv, 1, MANY)
{
    MPI_Sendrecv(data, 8, MPI_INT, next(), 0, result, 8, MPI_INT, previous(), 0, world, MPI_STATUS_IGNORE);
}

CYCLE(message, sendrecv_replace, 1, SOME)
{
    for (int count = 0; count <= LARGE; count = 30 * count + 2)
        MPI_Sendrecv_replace(result, count, MPI_INT, next(), 0, previous(), 0, world, MPI_STATUS_IGNORE);
}

CYCLE(p2p, proc_null, 1, MANY)
{
    MPI_Request requests[2];
    MPI_Send(data, 1, MPI_INT, MPI_PROC_NULL, 0, world);
    MPI_Recv(result, 1, MPI_INT, MPI_PROC_NULL, 0, world, MPI_STATUS_IGNORE);
    MPI_Isend(data, 1, MPI_INT, MPI_PROC_NULL, 0, world, &requests[0]);
    MPI_Irecv(result, 1, MPI_INT, MPI_PROC_NULL, 0, world, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

CYCLE(p2p, wildcards, 1, MANY)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(result, 8, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &request);
    MPI_Send(data, 4, MPI_INT, next(), 7, world);
    MPI_Wait(&request, &status);
}

CYCLE(p2p, persistent, 1, MANY)
{
    MPI_Request requests[2], unused;
    MPI_Recv_init(result, 8, MPI_INT, previous(), 0, world, &requests[0]);
    MPI_Send_init(data, 8, MPI_INT, next(), 0, world, &requests[1]);
    MPI_Ssend_init(data, 8, MPI_INT, next(), 0, world, &unused);
    for (int turn = 0; turn < 2; turn++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Request_free(&unused);
}

CYCLE(p2p, cancel, 1, MANY)
{
    MPI_Request request;
    MPI_Irecv(result, 1, MPI_INT, previous(), 99, world, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

CYCLE(p2p, free_while_active, 1, MANY)
{
    MPI_Request request;
    MPI_Isend(data, 8, MPI_INT, next(), 0, world, &request);
    MPI_Request_free(&request);
    MPI_Recv(result, 8, MPI_INT, previous(), 0, world, MPI_STATUS_IGNORE);
}

CYCLE(p2p, probe, 1, MANY)
{
    MPI_Request request;
    int flag;
    MPI_Isend(data, 8, MPI_INT, next(), 0, world, &request);
    MPI_Probe(previous(), 0, world, MPI_STATUS_IGNORE);
    MPI_Iprobe(previous(), 0, world, &flag, MPI_STATUS_IGNORE);
    MPI_Iprobe(previous(), 99, world, &flag, MPI_STATUS_IGNORE);
    MPI_Recv(result, 8, MPI_INT, previous(), 0, world, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

CYCLE(message, mrecv, 1, MANY)
{
    MPI_Request request;
    MPI_Message message;
    MPI_Isend(data, 8, MPI_INT, next(), 0, world, &request);
    MPI_Mprobe(previous(), 0, world, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(result, 8, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

CYCLE(message, imrecv, 1, MANY)
{
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Isend(data, 8, MPI_INT, next(), 0, world, &requests[0]);
    for (int flag = 0; !flag;)
        MPI_Improbe(previous(), 0, world, &flag, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(result, 8, MPI_INT, &message, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void exchange(MPI_Request requests[2])
{
    MPI_Irecv(result, 8, MPI_INT, previous(), 0, world, &requests[0]);
    MPI_Isend(data, 8, MPI_INT, next(), 0, world, &requests[1]);
}

CYCLE(p2p, waitany, 1, MANY)
{
    MPI_Request requests[2];
    exchange(requests);
    for (int index = 0; index != MPI_UNDEFINED;)
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
}

CYCLE(p2p, waitsome, 1, MANY)
{
    MPI_Request requests[2];
    exchange(requests);
    for (int left = 2, count, indices[2]; left > 0; left -= count)
        MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
}

CYCLE(p2p, test, 1, MANY)
{
    MPI_Request requests[2];
    exchange(requests);
    for (int index = 0, flag; index < 2; index += !!flag)
        MPI_Test(&requests[index], &flag, MPI_STATUS_IGNORE);
}

CYCLE(p2p, testall, 1, MANY)
{
    MPI_Request requests[2];
    exchange(requests);
    for (int flag = 0; !flag;)
        MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE);
}

CYCLE(p2p, testany, 1, MANY)
{
    MPI_Request requests[2];
    exchange(requests);
    for (int left = 2, index, flag; left > 0; left -= !!flag)
        MPI_Testany(2, requests, &index, &flag, MPI_STATUS_IGNORE);
}

CYCLE(p2p, testsome, 1, MANY)
{
    MPI_Request requests[2];
    exchange(requests);
    for (int left = 2, count, indices[2]; left > 0; left -= count)
        MPI_Testsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
}

#if MPI_VERSION >= 4
CYCLE(p2p, partitioned, 2, SOME)
{
    MPI_Request requests[2];
    MPI_Precv_init(result, 2, 4, MPI_INT, previous(), 0, world, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(data, 2, 4, MPI_INT, next(), 0, world, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 1, requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}
#endif

static int query(void *state, MPI_Status *status)
{
    status->MPI_SOURCE = status->MPI_TAG = MPI_UNDEFINED;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int release(void *state)
{
    return MPI_SUCCESS;
}

static int cancel(void *state, int is_complete)
{
    return MPI_SUCCESS;
}

CYCLE(request, generalized, 1, MANY)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Grequest_start(query, release, cancel, NULL, &request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
}

static void put_and_free(MPI_Win win)
{
    MPI_Win_fence(0, win);
    MPI_Put(data, 4, MPI_INT, next(), 0, 4, MPI_INT, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

CYCLE(rma, put, 2, FEW)
{
    MPI_Win win;
    MPI_Win_create(result, 64 * sizeof(int), sizeof(int), MPI_INFO_NULL, world, &win);
    put_and_free(win);
}

CYCLE(rma, allocate, 1, FEW)
{
    put_and_free(allocated());
}

CYCLE(rma, allocate_shared, 1, FEW)
{
    MPI_Win win;
    void *memory;
    MPI_Win_allocate_shared(64 * sizeof(int), sizeof(int), MPI_INFO_NULL, world, &memory, &win);
    put_and_free(win);
}

CYCLE(rma, dynamic, 2, FEW)
{
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, world, &win);
    MPI_Win_attach(win, result, 64);
    MPI_Win_detach(win, result);
    MPI_Win_free(&win);
}

CYCLE(rma, get, 1, FEW)
{
    MPI_Win win = allocated();
    MPI_Datatype type;
    MPI_Type_vector(4, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Win_fence(0, win);
    MPI_Get(result, 4, MPI_INT, next(), 0, 1, type, win);
    MPI_Type_free(&type);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

CYCLE(rma, accumulate, 1, FEW)
{
    MPI_Win win = allocated();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next(), 0, win);
    MPI_Accumulate(data, 4, MPI_INT, next(), 0, 4, MPI_INT, MPI_SUM, win);
    MPI_Get_accumulate(data, 4, MPI_INT, result, 4, MPI_INT, next(), 8, 4, MPI_INT, MPI_SUM, win);
    MPI_Win_unlock(next(), win);
    MPI_Win_free(&win);
}

CYCLE(rma, atomics, 1, FEW)
{
    MPI_Win win = allocated();
    MPI_Win_lock_all(0, win);
    MPI_Fetch_and_op(data, result, MPI_INT, next(), 0, MPI_SUM, win);
    MPI_Win_flush(next(), win);
    MPI_Compare_and_swap(data, data + 1, result, MPI_INT, next(), 1, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

CYCLE(rma, requests, 1, FEW)
{
    MPI_Win win = allocated();
    MPI_Request requests[3];
    MPI_Win_lock(MPI_LOCK_SHARED, next(), 0, win);
    MPI_Rput(data, 4, MPI_INT, next(), 0, 4, MPI_INT, win, &requests[0]);
    MPI_Rget(result, 4, MPI_INT, next(), 8, 4, MPI_INT, win, &requests[1]);
    MPI_Raccumulate(data, 4, MPI_INT, next(), 16, 4, MPI_INT, MPI_SUM, win, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Win_unlock(next(), win);
    MPI_Win_free(&win);
}

CYCLE(rma, post_start, 1, FEW)
{
    MPI_Win win = allocated();
    MPI_Group group;
    MPI_Win_get_group(win, &group);
    MPI_Win_post(group, 0, win);
    MPI_Win_start(group, 0, win);
    MPI_Group_free(&group);
    MPI_Put(data, 4, MPI_INT, next(), 0, 4, MPI_INT, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Win_free(&win);
}

static MPI_File opened(void)
{
    MPI_File file;
    MPI_File_open(world, file_name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    return file;
}

CYCLE(file, open, 1, FEW)
{
    MPI_File file = opened();
    MPI_Info info;
    MPI_File_get_info(file, &info);
    MPI_Info_free(&info);
    MPI_File_close(&file);
}

CYCLE(file, independent, 1, FEW)
{
    MPI_File file = opened();
    MPI_File_write_at(file, 16 * rank, data, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 16 * rank, result, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

CYCLE(file, view, 1, FEW)
{
    MPI_File file = opened();
    MPI_Datatype type;
    MPI_Type_vector(4, 1, size, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file, 4 * rank, MPI_INT, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
    MPI_File_write_all(file, data, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 0, result, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}
