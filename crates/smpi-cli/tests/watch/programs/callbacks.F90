! Fortran's bindings make these without the standard's C functions.
subroutine keep(left, right, count, datatype)
  integer :: count, datatype, left(count), right(count)
end subroutine

subroutine ignore(comm, code)
  integer :: comm, code
end subroutine

program callbacks
  implicit none
  include 'mpif.h'
  external keep, ignore
  integer :: round, op, handler, key, error
  integer(MPI_ADDRESS_KIND) :: state = 0
  call MPI_Init(error)
  do round = 1, 3
    call MPI_Op_create(keep, .true., op, error) ! LEAK op x2
    call MPI_Comm_create_errhandler(ignore, handler, error) ! LEAK errhandler x2
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, state, error) ! LEAK keyval x2
    if (round == 2) cycle
    call MPI_Op_free(op, error)
    call MPI_Errhandler_free(handler, error)
    call MPI_Comm_free_keyval(key, error)
  end do
  call MPI_Finalize(error)
end program
