! Fortran's bindings make and call these without the standard's C functions.
subroutine subtract(left, right, count, datatype)
  integer :: count, datatype, left(count), right(count)
  right = left - right
end subroutine

subroutine remember(comm, code)
  integer :: comm, code, latest
  common /seen/ latest
  latest = code
end subroutine

program callbacks
  implicit none
  include 'mpif.h'
  external subtract, remember
  integer :: round, op, handler, key, comm, copy, rank, difference, latest, error
  integer(MPI_ADDRESS_KIND) :: state = 0, stored = 42, value
  logical :: found
  common /seen/ latest
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, error)
  if (.not. found .or. value < 32767 .or. value > huge(rank)) stop 1
  do round = 1, 3
    call MPI_Op_create(subtract, .false., op, error) ! LEAK op x2
    call MPI_Comm_create_errhandler(remember, handler, error) ! LEAK errhandler x2
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, state, error) ! LEAK keyval x2
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
    call MPI_Allreduce(10 - 7 * rank, difference, 1, MPI_INTEGER, op, comm, error)
    call MPI_Comm_set_errhandler(comm, handler, error)
    latest = MPI_SUCCESS
    call MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER, error)
    call MPI_Comm_set_attr(comm, key, stored, error)
    call MPI_Comm_dup(comm, copy, error)
    call MPI_Comm_get_attr(copy, key, value, found, error)
    if (difference /= 7 .or. latest /= MPI_ERR_OTHER .or. .not. found .or. value /= stored) stop 2
    call MPI_Comm_free(copy, error)
    call MPI_Comm_free(comm, error)
    if (round == 2) cycle
    call MPI_Op_free(op, error)
    call MPI_Errhandler_free(handler, error)
    call MPI_Comm_free_keyval(key, error)
  end do
  call MPI_Finalize(error)
end program
