/* A leak check inside a test, for programs that run under `smpi run` or `smpi watch`:
 *
 *     smpi_check_begin();
 *     solve();
 *     assert(smpi_check_end() == 0);
 *
 * Checks may nest. Without smpi the two calls do nothing. */
#ifndef SMPI_CHECK_H
#define SMPI_CHECK_H

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((weak)) int MPI_Smpi_check_begin(void);
__attribute__((weak)) int MPI_Smpi_check_end(long *live);

/* Starts a check on the calling rank. */
static __inline__ void smpi_check_begin(void)
{
    if (MPI_Smpi_check_begin)
        MPI_Smpi_check_begin();
}

/* Ends the latest check. Returns how many of the handles and heap blocks that this rank has created
 * since its start are still live. Each is also a finding of the run. */
static __inline__ long smpi_check_end(void)
{
    long live = 0;
    if (MPI_Smpi_check_end)
        MPI_Smpi_check_end(&live);
    return live;
}

#ifdef __cplusplus
}
#endif
#endif
