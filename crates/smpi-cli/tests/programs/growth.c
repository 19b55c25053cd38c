/* Keeps a datatype from every step until the end, and a check finds one that is live across it. */
#include <mpi.h>
#include <smpi_check.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    MPI_Datatype kept[100], brief;
    MPI_Init(&argc, &argv);
    smpi_check_begin();
    for (int step = 0; step < 100; step++) {
        MPI_Type_contiguous(2, MPI_INT, &brief);
        MPI_Type_dup(brief, &kept[step]); /* growth */
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Type_free(&brief);
    }
    smpi_check_begin();
    void *volatile block = malloc(8); /* check */
    long inner = smpi_check_end();
    free(block);
    for (int step = 0; step < 100; step++)
        MPI_Type_free(&kept[step]);
    long outer = smpi_check_end();
    MPI_Finalize();
    return inner != 1 || outer != 0;
}
