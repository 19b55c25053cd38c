//! The examples at the end of each `--help`.

pub const SMPI: &str = "\
Examples:
  smpi cc -g halo.c -o halo && smpi run -np 4 ./halo    find the leaking line in a program
  smpi watch -- mpiexec -n 4 ./app                      the same, on its real MPI
  smpi run -np 16 -replay trace.txt                     replay a trace on a modelled cluster
  smpi leakcheck                                        check the simulator itself

Exit status: 0 clean, 1 findings, 2 bad arguments or input, 3 the program failed";

pub const CC: &str = "\
Examples:
  smpi cc -g halo.c -o halo       -g gives findings their lines
  smpi cc -show                   print the compiler's command";

pub const CPP: &str = "\
Examples:
  smpi c++ -g solver.cpp -o solver";

pub const PREFIX: &str = "\
Examples:
  smpi prefix                                    print the folder
  PATH=\"$(smpi prefix)/bin:$PATH\" make
  cmake -B build -DMPI_HOME=\"$(smpi prefix)\"";

pub const COMPARE: &str = "\
Examples:
  smpi compare allreduce -np 64 --sizes 1K,1M
  smpi compare bcast -platform cluster.xml -hostfile hosts --html bcast.html";

pub const COMPLETIONS: &str = "\
Examples:
  source <(smpi completions bash)
  smpi completions fish > ~/.config/fish/completions/smpi.fish";

pub const LEAKCHECK: &str = "\
Examples:
  smpi leakcheck --list                  name every case
  smpi leakcheck coll/reduce/            check the reduce algorithms
  smpi leakcheck --html report.html      check everything, and write a page
  smpi leakcheck --mpiexec mpiexec       check the MPI that this launcher starts";

pub const RUN: &str = "\
Examples:
  smpi run -np 4 ./halo                                    check a program built with `smpi cc`
  smpi run -np 1-8 --faults ./halo                         on each rank count, and on its error paths
  smpi run -np 4 --json old.json ./halo                    record today's findings,
  smpi run -np 4 --baseline old.json ./halo                and fail only on new ones
  smpi run -np 16 -platform cluster.xml -replay trace.txt  replay a trace";

pub const WATCH: &str = "\
Examples:
  smpi watch -- mpiexec -n 4 ./app                 watch a job, and report at its end
  smpi watch --html app.html -- mpiexec -n 4 ./app
  smpi watch --baseline smpi.json -- ctest -j 4    watch every job of a test suite
  srun smpi watch --out records -- ./app           watch each rank, for `smpi report records`";

pub const REPORT: &str = "\
Examples:
  smpi report records
  smpi report records --baseline old.json --sarif smpi.sarif";
