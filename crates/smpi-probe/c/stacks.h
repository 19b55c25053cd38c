/* Who is calling: modules, and the stacks of frames in them. */
#ifndef SMPI_STACKS_H
#define SMPI_STACKS_H

#include "record.h"

#include <link.h>

#pragma GCC visibility push(hidden)

/* modules.c */

/* An address in the MPI library, and one in the allocator. They tell those two whatever their files are called. */
extern const void *smpi_in_mpi, *smpi_in_allocator;

int smpi_module_holds(const struct dl_phdr_info *module, const void *address);
enum smpi_layer smpi_layer_of(const struct dl_phdr_info *module);
enum smpi_layer smpi_layer_at(const void *address);

/* A frame is its module's number, from 1, above an offset in that module. 0 is one to leave out. */
uint64_t smpi_frame_at(uintptr_t address, enum smpi_layer *layer);
uint64_t smpi_script_frame(const char *file, const char *function);

/* Goes up whenever what is known of addresses must be forgotten. */
extern uint64_t smpi_epoch;

/* stacks.c */

/* A function with this attribute counts as a frame of the MPI, which may have left none of its own. */
#define SMPI_AS_MPI __attribute__((section("smpi_as_mpi"), noinline))

/* Where a walk starts: in the caller of the function that evaluates this. */
#define SMPI_CALLER ((const uintptr_t *)__builtin_frame_address(0))

struct __attribute__((aligned(8))) smpi_site {
    uint32_t stack;         /* equal stacks have equal numbers; 0 if the record is full, or for the MPI's own work */
    uint8_t innermost;      /* the layer of the first frame */
    uint8_t maker;          /* that of the first outside the C and C++ libraries */
    uint8_t is_mpis_work;   /* the MPI is on the stack, and no callback is running above it */
    uint8_t is_in_callback;
};

/* Takes the lock, and returns with it held. */
struct smpi_site smpi_lock_at_site(const uintptr_t *caller);

/* The present stack, even from inside the MPI. */
uint32_t smpi_stack_here(void);

/* Notes that the MPI will call `function`, so that its module's work is the program's even there. */
void smpi_note_callback(const void *function);

/* If set, gives an interpreter's frames and returns how many. `may_wait` allows it to wait for that one's lock. */
extern size_t (*smpi_script_frames)(uint64_t *frames, size_t room, int may_wait);
/* `stack` with those frames outside it. */
uint32_t smpi_with_script(uint32_t stack, int may_wait);

#pragma GCC visibility pop
#endif
