/* The heap: its live blocks, and the scan that tells the lost from the kept. */
#ifndef SMPI_HEAP_H
#define SMPI_HEAP_H

#include "stacks.h"

#pragma GCC visibility push(hidden)

/* heap.c */

/* A slot of `smpi_blocks`, whose key is the block's address in disguise. */
struct __attribute__((may_alias)) smpi_block {
    uint64_t key;
    uint64_t bytes : 60, is_regrown : 1, is_stream : 1, is_systems : 1, was_local_at_finalize : 1;
    uint64_t tally : 29, serial : 35;
};
extern struct smpi_map smpi_blocks;

static inline struct smpi_block *smpi_block_at(uintptr_t address)
{
    return (struct smpi_block *)smpi_map_find(&smpi_blocks, smpi_disguise(address));
}

/* The MPI function that this thread is in, to which the MPI's own blocks are charged. */
extern SMPI_THREAD_LOCAL const char *smpi_current_call;
/* While it is set, an interpreter allocates an object of the script with this stack. */
extern SMPI_THREAD_LOCAL uint32_t smpi_script_stack;

/* Counts a new block, and returns it. `call` is a string literal. */
void *smpi_count_block(void *block, size_t bytes, const char *call, const uintptr_t *caller);
/* Returns its size, or 0 if it is unknown. `copy`, unless it is NULL, gets what would restore it. This must come before
 * the real free, after which the address may be given out again. */
size_t smpi_forget_block(void *block, struct smpi_block *copy);
void smpi_restore_block(struct smpi_block block);

/* Notes that `block` takes the place of `old`, which has just been forgotten. */
void smpi_note_reallocation(void *block, const struct smpi_block *old);

/* False if the executable has an allocator of its own. */
int smpi_sees_heap(void);

/* allocator.c */
int smpi_has_found_allocator(void);

/* roots.c */

enum smpi_root_sort { SMPI_ROOT_OF_PROGRAM, SMPI_ROOT_OF_SYSTEM };

struct smpi_range {
    uintptr_t start, end;
    enum smpi_root_sort sort;
};

struct smpi_ranges {
    struct smpi_range *items;
    size_t count, capacity;
};

void smpi_ranges_add(struct smpi_ranges *ranges, uintptr_t start, uintptr_t end, enum smpi_root_sort sort);

struct smpi_roots {
    struct smpi_ranges roots;
    struct smpi_ranges readable;  /* ascending */
    struct smpi_ranges anonymous; /* after a late start, where blocks that were never counted may be */
    uintptr_t registers[16];
};

/* The anonymous mappings that the program has made, with the lock held. */
extern struct smpi_ranges smpi_mappings;

/* Takes the lock and, at exit, stops the other threads. `smpi_release_roots` undoes both. */
void smpi_find_roots(struct smpi_roots *roots, int is_exit);
void smpi_release_roots(struct smpi_roots *roots);

/* Marks the blocks that the caller's variables point to. */
void smpi_note_locals(const uintptr_t *caller);

/* threads.c. Adds the other threads' stacks and registers to `roots`, and needs the lock. */
void smpi_stop_threads(struct smpi_roots *roots);
void smpi_resume_threads(void);
/* It holds nothing of the program's, and its stack may share a mapping with memory that is no root. */
extern int smpi_watchdog_thread;
/* Says that this thread is the MPI's. */
void smpi_note_mpi_thread(void);
/* Whether each thread of the program, apart from `exempt`, waits for another with no time limit. */
int smpi_are_other_threads_at_rest(int exempt);
/* Adds the stack from `pointer` upwards. */
void smpi_add_stack(struct smpi_roots *roots, uintptr_t pointer);

/* scan.c */

/* Writes into the record which of the live objects are lost, and what hangs on each. */
void smpi_scan_at_exit(void);
/* Calls `visit`, with the lock held, for each live object of the program that is younger than `serial`. */
void smpi_each_live_since(uint64_t serial, void (*visit)(struct smpi_tally *tally, uint64_t objects, uint64_t bytes, void *data), void *data);

#pragma GCC visibility pop
#endif
