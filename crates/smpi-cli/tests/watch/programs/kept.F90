! The arrays of a main program last to the end, however they were allocated. A pointer that is overwritten is lost.
program kept
  use mpi
  implicit none
  real, allocatable :: a(:), b(:), c(:)
  real, pointer :: p(:)
  integer :: error, i
  call MPI_Init(error)
  allocate(a(10), b(20))
  call set_up(c)
  a = 1; b = 2
  a = [a, 3.0]
  do i = 1, 3
    allocate(p(5)) ! LEAK memory x6
    p = i
    call MPI_Bcast(p, 5, MPI_REAL, 0, MPI_COMM_WORLD, error)
  end do
  call MPI_Bcast(c, 5, MPI_REAL, 0, MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
  if (sum(a) + sum(b) < 0) stop 1
contains
  subroutine set_up(x)
    real, allocatable :: x(:)
    allocate(x(30))
    x = 0
  end subroutine
end program
