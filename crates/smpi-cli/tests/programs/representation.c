/* Stores each `int` in a file as three digits. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int extent_of(MPI_Datatype datatype, MPI_Aint *extent, void *digits)
{
    *extent = *(int *)digits;
    return datatype == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int write_digits(void *numbers, MPI_Datatype datatype, int count, void *stored, MPI_Offset position, void *digits)
{
    for (int index = 0; index < count; index++) {
        char text[16];
        snprintf(text, sizeof text, "%0*d", *(int *)digits, ((int *)numbers)[position + index]);
        memcpy((char *)stored + 3 * index, text, 3);
    }
    return MPI_SUCCESS;
}

static int read_digits(void *numbers, MPI_Datatype datatype, int count, void *stored, MPI_Offset position, void *digits)
{
    for (int index = 0; index < count; index++) {
        char text[4] = "";
        sscanf(memcpy(text, (char *)stored + 3 * index, 3), "%d", (int *)numbers + position + index);
    }
    return MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    int rank, digits = 3, all[4];
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Register_datarep("digits", read_digits, write_digits, extent_of, &digits);
    MPI_File_open(MPI_COMM_WORLD, "numbers", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "digits", MPI_INFO_NULL);
    MPI_File_write_ordered(file, (int[]){rank, 10 + rank}, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_File_read_at(file, 0, all, 4, MPI_INT, MPI_STATUS_IGNORE);
    assert(all[0] == 0 && all[1] == 10 && all[2] == 1 && all[3] == 11);
    MPI_File_close(&file);
    return MPI_Finalize();
}
