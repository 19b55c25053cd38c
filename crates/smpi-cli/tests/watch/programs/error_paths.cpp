/* As error_paths.c, where errors are exceptions: of `new`, and of the program's error handler. */
#include <mpi.h>
#include <vector>

static void finish()
{
    std::vector<char> text(100); /* fails number */
}

static void with_number()
{
    long *number = new long; /* takes number; fails request */
    try { finish(); } catch (...) {
        delete number; /* frees number */
        throw;
    }
    delete number;
}

static void with_request()
{
    MPI_Request request; MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &request); /* takes request; fails self */
    try { with_number(); } catch (...) {
        MPI_Request_free(&request); /* frees request */
        throw;
    }
    MPI_Request_free(&request);
}

static void with_self()
{
    MPI_Comm self; MPI_Comm_split(MPI_COMM_SELF, 0, 0, &self); /* takes self; fails block */
    try { with_request(); } catch (...) {
        MPI_Comm_free(&self); /* frees self */
        throw;
    }
    MPI_Comm_free(&self);
}

static void with_block()
{
    void *block = operator new(24); /* takes block; fails info */
    try { with_self(); } catch (...) {
        operator delete(block); /* frees block */
        throw;
    }
    operator delete(block);
}

static void with_info()
{
    MPI_Info info; MPI_Info_create(&info); /* takes info; fails group */
    try { with_block(); } catch (...) {
        MPI_Info_free(&info); /* frees info */
        throw;
    }
    MPI_Info_free(&info);
}

static void with_group()
{
    MPI_Group group; MPI_Comm_group(MPI_COMM_WORLD, &group); /* takes group; fails cells */
    try { with_info(); } catch (...) {
        MPI_Group_free(&group); /* frees group */
        throw;
    }
    MPI_Group_free(&group);
}

static void with_cells()
{
    auto *cells = new std::vector<int>; /* takes cells; fails type */
    try { with_group(); } catch (...) {
        delete cells; /* frees cells */
        throw;
    }
    delete cells;
}

static void with_type()
{
    MPI_Datatype type; MPI_Type_contiguous(2, MPI_INT, &type); /* takes type; fails comm */
    try { with_cells(); } catch (...) {
        MPI_Type_free(&type); /* frees type */
        throw;
    }
    MPI_Type_free(&type);
}

static void with_comm()
{
    MPI_Comm comm; MPI_Comm_dup(MPI_COMM_WORLD, &comm); /* takes comm; fails field */
    try { with_type(); } catch (...) {
        MPI_Comm_free(&comm); /* frees comm */
        throw;
    }
    MPI_Comm_free(&comm);
}

static void with_field()
{
    double *field = new double[10]; /* takes field */
    try { with_comm(); } catch (...) {
        delete[] field; /* frees field */
        throw;
    }
    delete[] field;
}

static void throw_error(MPI_Comm *, int *code, ...)
{
    throw *code;
}

int main(int argc, char **argv)
{
    int status = 0;
    MPI_Errhandler handler;
    MPI_Init(&argc, &argv);
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    try {
        with_field();
    } catch (...) {
        status = 1;
    }
    MPI_Finalize();
    return status;
}
