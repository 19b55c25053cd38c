! Built with MODULE=mpi, or with MODULE=mpi_f08 and F08 for its typed handles.
#ifdef F08
#define HANDLE(name) type(name)
#else
#define HANDLE(name) integer
#endif
program leaks
  use MODULE
  implicit none
  integer :: error
  call MPI_Init(error)
  call exchange()
  call MPI_Finalize(error)
contains
  subroutine exchange()
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Datatype) :: row
    HANDLE(MPI_Request) :: kept, dropped
    integer :: rank, step, key, got
    integer(MPI_ADDRESS_KIND) :: state = 0
    integer, pointer :: work(:)
    integer, allocatable :: scratch(:)
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
    call MPI_Comm_rank(comm, rank, error)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, state, error) ! LEAK keyval x2
    allocate(scratch(10))
    allocate(work(10)) ! LEAK memory x2
    do step = 1, 3
      call MPI_Type_contiguous(step, MPI_INTEGER, row, error) ! LEAK datatype x6
      call MPI_Isend(rank, 1, MPI_INTEGER, 1 - rank, 0, comm, kept, error)
      call MPI_Isend(rank, 1, MPI_INTEGER, MPI_PROC_NULL, 0, comm, dropped, error) ! LEAK request x6
      call MPI_Recv(got, 1, MPI_INTEGER, 1 - rank, 0, comm, MPI_STATUS_IGNORE, error)
      call MPI_Wait(kept, MPI_STATUS_IGNORE, error)
    end do
    print *, got
    call MPI_Comm_free(comm, error)
  end subroutine
end program
