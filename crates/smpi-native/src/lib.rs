//! Leak checks for C and C++ MPI programs, on the simulator or on a real MPI.

mod table;
