/* Tests for functions that not every MPI has, in an executable and again in a library that is loaded later. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define WEAK(name) extern int name() __attribute__((weak));
#define FUNCTIONS(X) X(MPI_Send) X(MPI_Recv_init_c) X(PMPI_Buffer_iflush) X(MPIX_Bcast_init) X(MPIX_Stream_comm_create)
FUNCTIONS(WEAK)
int MPI_Init(int *, char ***), MPI_Finalize(void);

#define SHOW(name) dprintf(1, "%s %d %d\n", #name, name != NULL, dlsym(RTLD_DEFAULT, #name) != NULL);

#ifdef LIBRARY
void show(void)
{
    FUNCTIONS(SHOW)
    MPI_Init(NULL, NULL);
    MPI_Finalize();
}
#elif defined(LOADER)
int main(void)
{
    ((void (*)(void))dlsym(dlopen("./liboptional.so", RTLD_NOW | RTLD_GLOBAL), "show"))();
}
#else
int main(void)
{
    FUNCTIONS(SHOW)
    MPI_Init(NULL, NULL);
    return MPI_Finalize();
}
#endif
