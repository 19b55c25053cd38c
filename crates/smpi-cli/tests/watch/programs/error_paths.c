/* Ten calls can fail, and each error path gives back what the one before it took. A comment pairs the two lines. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int solve(void)
{
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Group group;
    MPI_Info info;
    MPI_File file;
    int status = 1;
    double *field = malloc(80); /* takes field */
    if (!field)
        return 1;
    if (MPI_Comm_dup(MPI_COMM_WORLD, &comm)) { /* takes comm; fails field */
        free(field); /* frees field */
        return 1;
    }
    if (MPI_Type_contiguous(2, MPI_INT, &type)) { /* takes type; fails comm */
        MPI_Comm_free(&comm); /* frees comm */
        goto without_comm;
    }
    char *name = strdup("data"); /* takes name; fails type */
    if (!name) {
        MPI_Type_free(&type); /* frees type */
        goto without_type;
    }
    FILE *log = fopen("/dev/null", "w"); /* takes log; fails name */
    if (!log) {
        free(name); /* frees name */
        goto without_name;
    }
    if (MPI_Comm_group(comm, &group)) { /* takes group; fails log */
        fclose(log); /* frees log */
        goto without_log;
    }
    if (MPI_Info_create(&info)) { /* takes info; fails group */
        MPI_Group_free(&group); /* frees group */
        goto without_group;
    }
    if (MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, info, &file)) { /* takes file; fails info */
        MPI_Info_free(&info); /* frees info */
        goto without_info;
    }
    int *rows[3], taken = 0;
    void *spare;
    if (MPI_File_write(file, &taken, 1, MPI_INT, MPI_STATUS_IGNORE)) { /* fails file */
        MPI_File_close(&file); /* frees file */
        goto without_file;
    }
    if (posix_memalign(&spare, 64, 64)) /* takes spare */
        goto without_rows;
    if (MPI_Barrier(comm)) { /* fails spare */
        free(spare); /* frees spare */
        goto without_rows;
    }
    free(spare);
    for (; taken < 3; taken++) {
        if (!(rows[taken] = calloc(4, sizeof(int)))) { /* takes rows; fails rows */
            while (taken--) free(rows[taken]); /* frees rows */
            goto without_rows;
        }
    }
    while (taken--)
        free(rows[taken]);
    status = 0;
without_rows:
    MPI_File_close(&file);
without_file:
    MPI_Info_free(&info);
without_info:
    MPI_Group_free(&group);
without_group:
    fclose(log);
without_log:
    free(name);
without_name:
    MPI_Type_free(&type);
without_type:
    MPI_Comm_free(&comm);
without_comm:
    free(field);
    return status;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int status = solve();
    MPI_Finalize();
    return status;
}
