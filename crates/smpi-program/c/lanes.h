/* Lanes: the places in shared memory where a thread leaves its calls and finds its replies. */
#ifndef SMPI_LANES_H
#define SMPI_LANES_H

#include "forward.h"

#include <sys/types.h>

#pragma GCC visibility push(hidden)

struct smpi_lane {
    uint32_t turn, queued_bytes, batch_bytes, has_more, reply_bytes, may_spin;
    _Alignas(64) char data[];
};

/* Gives the simulator's process, or 0 if there is none. */
pid_t smpi_open_lanes(void);
/* Counts the starts and ends of the writes that the simulator makes, or has a rank make. */
uint32_t *smpi_writes(void);
/* Whether no two threads have ever been in MPI at once. */
int smpi_has_one_lane(void);

/* The first lane if it is free, or else any that may be used, or else null. */
struct smpi_lane *smpi_take_lane(int may_be_any);
const char *smpi_why_no_lane(void);
void smpi_release_lane(struct smpi_lane *lane);
size_t smpi_room_in(const struct smpi_lane *lane);

/* Makes it the simulator's turn, with a batch of `bytes` or a piece of one. */
void smpi_hand_over(struct smpi_lane *lane, size_t bytes, int has_more);
/* Ends the process if the run is stopped meanwhile. */
void smpi_wait_for_turn(struct smpi_lane *lane);

#pragma GCC visibility pop
#endif
