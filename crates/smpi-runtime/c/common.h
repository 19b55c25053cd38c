#include <mpi.h>
#if defined OPEN_MPI && MPI_VERSION < 4
#include <mpi-ext.h>
#endif
#ifdef SMPI_H
#undef malloc
#undef calloc
#undef realloc
#undef free
#endif
#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size;
