/* A library that leaks when it is loaded, and when it is called. */
#include <stdlib.h>

void *volatile last;

__attribute__((constructor)) static void start(void)
{
    last = malloc(40); /* LEAK loading */
    last = NULL;
}

void work(void)
{
    last = malloc(24); /* LEAK working */
    last = NULL;
}
