/* The probe as a meter, for a driver that examines the MPI itself. The wrappers then only pass calls on, and the MPI is
 * a library like any other, whose blocks and mappings have stacks. So it may have any binary interface. */
#include "calls.h"
#include "heap.h"
#include "smpi_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int smpi_is_meter;
/* Not thread-local, since the MPI may have a thread of its own do the work of a call. */
static const char *drivers_call = "";

SMPI_EXPORT int smpi_probe_meter(void)
{
    smpi_lock();
    smpi_is_meter = 1;
    smpi_epoch++;
    smpi_unlock();
    return smpi_recording && smpi_sees_heap();
}

SMPI_EXPORT void smpi_probe_enter(const char *call)
{
    __atomic_store_n(&drivers_call, call, __ATOMIC_RELAXED);
}

SMPI_SELDOM struct smpi_tally *smpi_meter_tally(const char *allocator, uint32_t stack)
{
    enum smpi_counted counted = strcmp(allocator, "mmap") ? SMPI_COUNTED_BLOCKS : SMPI_COUNTED_REGIONS;
    return smpi_tally_of(counted, SMPI_KIND_MEMORY, __atomic_load_n(&drivers_call, __ATOMIC_RELAXED), stack);
}

int smpi_pass_on(size_t number, smpi_word *arguments, int is_public)
{
    static void *behind[SMPI_FUNCTIONS][2];
    void *function = smpi_real(&behind[number][is_public], smpi_functions[number].profiling_name + is_public);
    return SMPI_CALL_WITH(function, arguments);
}

SMPI_EXPORT void smpi_probe_level(long *blocks, long *bytes)
{
    smpi_lock();
    *blocks = smpi_blocks.count;
    *bytes = 0;
    SMPI_EACH_SLOT(slot, &smpi_blocks)
        *bytes += ((struct smpi_block *)slot)->bytes;
    smpi_unlock();
}

SMPI_EXPORT int smpi_probe_save(const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return errno;
    smpi_lock();
    int error = smpi_record_write(file);
    smpi_unlock();
    close(file);
    return error;
}
