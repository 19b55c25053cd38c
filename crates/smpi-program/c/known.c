/* What a rank knows will succeed, and so may queue even when errors return to the program.
 *
 * It has none of the simulator's rules. A call is sure to succeed if one like it has, and its handles are still live.
 * Both tables forget, which only costs an answered call. */
#include "forward.h"

enum { SLOTS = 512, NUMBER_BITS = 26, FIRST_NUMBER = 16 };

int smpi_may_return_errors;
static int live[SLOTS];
static uint64_t successes[SLOTS];

static uint32_t number_of(int handle)
{
    return handle & ((1 << NUMBER_BITS) - 1);
}

static int is_predefined(int handle)
{
    return handle >= 0 || number_of(handle) < FIRST_NUMBER;
}

int smpi_is_live(int handle, int null_handle)
{
    return handle - (int)number_of(handle) == (INT32_MIN | null_handle) && live[number_of(handle) % SLOTS] == handle;
}

int smpi_is_usable(int handle)
{
    return is_predefined(handle) || live[number_of(handle) % SLOTS] == handle;
}

void smpi_note_live(int handle)
{
    if (smpi_may_return_errors && !is_predefined(handle))
        live[number_of(handle) % SLOTS] = handle;
}

void smpi_note_freed(int handle)
{
    if (smpi_may_return_errors && live[number_of(handle) % SLOTS] == handle)
        live[number_of(handle) % SLOTS] = 0;
}

uint64_t smpi_likeness(const int64_t *words, size_t count)
{
    uint64_t hash = 0;
    for (size_t index = 0; index < count; index++) {
        __uint128_t product = (__uint128_t)(hash ^ words[index] ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash | (uint64_t)1 << 63;
}

int smpi_has_succeeded_before(uint64_t likeness)
{
    return successes[likeness % SLOTS] == likeness || successes[(likeness >> 32) % SLOTS] == likeness;
}

/* It has two places, so that two calls of one loop seldom keep pushing each other out. */
void smpi_note_success(uint64_t likeness)
{
    successes[likeness % SLOTS] = successes[(likeness >> 32) % SLOTS] = likeness;
}
