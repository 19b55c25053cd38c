/* The values of each binary interface. It needs no other header of ours, so that a test can set it beside `mpi.h`. */
#ifndef SMPI_INTERFACES_H
#define SMPI_INTERFACES_H

#include <stdint.h>

/* Equal in all interfaces. */
enum { SMPI_SUCCESS = 0, SMPI_UNDEFINED = -32766 };

struct smpi_abi {
    int handle_bytes; /* but files, memory and the tool interface have pointers, and a keyval is an `int` */
    int any_source, any_tag, proc_null, lock_shared;
    int status_bytes, source_word, tag_word, error_word;
    uintptr_t status_ignore, in_place;
    int combiner_named, first_combiner_f90, combiner_value_index;
    int is_open_mpi;
    int is_simulator; /* which never gives out a handle's value again */
    uintptr_t world, self, comm_null, request_null, file_null, errors_return;
};

#define SMPI_MPICH_ABI { \
    .handle_bytes = 4, .any_source = -2, .any_tag = -1, .proc_null = -1, .lock_shared = 235, \
    .status_bytes = 20, .source_word = 2, .tag_word = 3, .error_word = 4, .status_ignore = 1, .in_place = -1, \
    .combiner_named = 1, .first_combiner_f90 = 15, .combiner_value_index = 20, \
}

#define SMPI_STANDARD_ABI { \
    .handle_bytes = 8, .any_source = -1, .any_tag = -2, .proc_null = -3, .lock_shared = 302, \
    .status_bytes = 32, .source_word = 0, .tag_word = 1, .error_word = 2, .status_ignore = 0, .in_place = 1, \
    .combiner_named = 101, .first_combiner_f90 = 113, .combiner_value_index = 117, \
}

#define SMPI_OPEN_MPI_ABI { \
    .handle_bytes = 8, .any_source = -1, .any_tag = -1, .proc_null = -2, .lock_shared = 2, \
    .status_bytes = 24, .source_word = 0, .tag_word = 1, .error_word = 2, .status_ignore = 0, .in_place = 1, \
    .combiner_named = 0, .first_combiner_f90 = 14, .combiner_value_index = -1, .is_open_mpi = 1, \
}

/* The handles that a creating call may return and that need no free: the name and kind of each, its value in MPICH's
 * interface and in the standard one, and the datum whose address it is in Open MPI's. */
#define SMPI_PREDEFINED(X) \
    X(MPI_REQUEST_NULL, REQUEST, 0x2c000000, 0x180, "ompi_request_null") \
    X(MPI_DATATYPE_NULL, DATATYPE, 0x0c000000, 0x200, "ompi_mpi_datatype_null") \
    X(MPI_COMM_NULL, COMM, 0x04000000, 0x100, "ompi_mpi_comm_null") \
    X(MPI_COMM_WORLD, COMM, 0x44000000, 0x101, "ompi_mpi_comm_world") \
    X(MPI_COMM_SELF, COMM, 0x44000001, 0x102, "ompi_mpi_comm_self") \
    X(MPI_FILE_NULL, FILE, 0, 0x118, "ompi_mpi_file_null") \
    X(MPI_GROUP_NULL, GROUP, 0x08000000, 0x108, "ompi_mpi_group_null") \
    X(MPI_GROUP_EMPTY, GROUP, 0x48000000, 0x109, "ompi_mpi_group_empty") \
    X(MPI_INFO_NULL, INFO, 0x1c000000, 0x130, "ompi_mpi_info_null") \
    X(MPI_MESSAGE_NULL, MESSAGE, 0x2c000000, 0x128, "ompi_message_null") \
    X(MPI_MESSAGE_NO_PROC, MESSAGE, 0x6c000000, 0x129, "ompi_message_no_proc") \
    X(MPI_ERRHANDLER_NULL, ERRHANDLER, 0x14000000, 0x140, "ompi_mpi_errhandler_null") \
    X(MPI_ERRORS_ARE_FATAL, ERRHANDLER, 0x54000000, 0x141, "ompi_mpi_errors_are_fatal") \
    X(MPI_ERRORS_RETURN, ERRHANDLER, 0x54000001, 0x143, "ompi_mpi_errors_return") \
    X(MPI_ERRORS_ABORT, ERRHANDLER, 0x54000003, 0x142, "ompi_mpi_errors_abort")

#endif
