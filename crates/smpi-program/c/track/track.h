/* What a rank process records about itself: call stacks, and how many objects each has alive.
 *
 * The simulator's forwarding library and the watch shim are both built with these files. All of
 * it is thread-safe. `record.rs` reads the result. */
#ifndef SMPI_TRACK_H
#define SMPI_TRACK_H

#include <stddef.h>
#include <stdint.h>

#define SMPI_EXPORT __attribute__((visibility("default")))
#define SMPI_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#pragma GCC visibility push(hidden)

/* Raise this around MPI's own work, and lower it around a callback into the program. While it is
 * not zero, what libraries allocate on this thread, or on threads that it starts, is not counted. */
extern SMPI_THREAD_LOCAL int smpi_inside;

/* Moves the record, with all that it holds so far, into a new file. From then on every change is
 * in the file at once, and no descriptor stays open. Returns 0, or an errno value. */
int smpi_record_open(const char *path);

/* The number of the caller's stack, without this library's frames. Equal stacks have equal
 * numbers. It is 0 if the record is full. */
uint32_t smpi_stack_here(void);

/* Growth is measured against communication steps. Call the first when the program starts to send or
 * receive, the second when a wait or test completes something, and both for a blocking call. */
void smpi_communication_started(void);
void smpi_communication_completed(void);

/* Stops counting heap blocks, which is otherwise done from load to exit. */
void smpi_heap_ignore(void);

/* The rest is for a library that also counts handles itself. */

enum smpi_phase { SMPI_STARTING, SMPI_RUNNING, SMPI_FINALIZING, SMPI_FINALIZED };

enum smpi_ending { SMPI_NOT_ENDING, SMPI_EXITS, SMPI_ABORTS, SMPI_CRASHES };

/* Notes why and where the process ends. The code is an exit status, an error code or a signal. */
void smpi_record_ending(enum smpi_ending ending, int code);

/* If set, adds an interpreter's frames, made by `smpi_script_frame`, to each stack. Returns how many. */
extern size_t (*smpi_script_frames)(uint64_t *frames, size_t room);
uint64_t smpi_script_frame(const char *file, const char *function, int line);

/* The start of the record. Every field here and in the entries that follow is a 64-bit word. */
struct smpi_header {
    uint64_t magic;
    uint64_t used_words;
    uint64_t lost; /* the errno value with which an entry could not be added */
    uint64_t rank, size, phase;
    uint64_t exited;        /* the exit handlers have run */
    uint64_t libc_released; /* and libc has given back its own blocks */
    uint64_t steps;         /* communication steps so far */
    uint64_t ending, ending_code, ending_stack; /* the first sign that the process is ending */
};
extern struct smpi_header *smpi_header;

/* In the order of `Kind::ALL`. */
enum smpi_kind {
    SMPI_REQUEST, SMPI_DATATYPE, SMPI_COMM, SMPI_GROUP, SMPI_OP, SMPI_WIN, SMPI_INFO, SMPI_KEYVAL,
    SMPI_ERRHANDLER, SMPI_MESSAGE, SMPI_FILE, SMPI_MEMORY, SMPI_KINDS
};

/* What a tally counts. */
enum smpi_counted { SMPI_HEAP_BLOCKS, SMPI_HANDLES, SMPI_DOUBLE_FREES, SMPI_USES_AFTER_FREE };

enum { SMPI_SERIES_POINTS = 64, SMPI_CALL_BYTES = 48 };

/* The live objects that one call has made from one stack. The series is `growth::Series`. */
struct smpi_tally {
    uint64_t entry, counted, kind, stack;
    uint64_t related_stack; /* for a misuse, the creator; else a stack that this one may be taken for */
    uint64_t live, bytes;
    char call[SMPI_CALL_BYTES];
    uint64_t series_steps, series_shift;
    uint32_t floors[SMPI_SERIES_POINTS];
};

/* False before the record exists and in a forked child, which must leave its parent's alone. */
extern int smpi_recording;

/* One lock guards the record and every table. Never allocate or unwind while holding it. */
void smpi_lock(void);
void smpi_unlock(void);

/* These need the lock. `call` is a string literal. A full record gives a tally that is not in it. */
struct smpi_tally *smpi_tally_of(enum smpi_counted counted, enum smpi_kind kind, const char *call, uint32_t stack);
void smpi_tally_add(struct smpi_tally *tally, int64_t objects, int64_t bytes);

/* Appends an entry whose first word is left for the record to fill. Returns its offset, or 0. */
enum smpi_entry { SMPI_MODULE_ENTRY = 1, SMPI_STACK_ENTRY, SMPI_TALLY_ENTRY };
uint32_t smpi_record_append(enum smpi_entry sort, const void *entry, size_t bytes);

/* A hash table outside the heap, whose size follows its contents. Zeroed, it is empty. No key is
 * 0. Adding or removing moves the slots. */
struct smpi_slot {
    uint64_t key;
    void *pointer;
    uint64_t number;
};
struct smpi_map {
    struct smpi_slot *slots;
    size_t capacity, count;
};
struct smpi_slot *smpi_map_find(const struct smpi_map *map, uint64_t key);
/* The key's slot, zeroed if it is new. Out of memory, it marks the record lost and gives NULL. */
struct smpi_slot *smpi_map_add(struct smpi_map *map, uint64_t key);
void smpi_map_remove(struct smpi_map *map, struct smpi_slot *slot);

static inline uint64_t smpi_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Whether a return address is in the executable rather than in a library. */
int smpi_is_in_executable(const void *address);

/* How to get from a frame to its caller's. Offsets are in bytes. */
struct smpi_unwind_rule {
    int32_t top_offset;     /* the caller's stack pointer is the base register plus this */
    int16_t saved_rbp;      /* where the caller's rbp is, from there; 0 if it is still in rbp */
    enum __attribute__((packed)) { SMPI_BASE_UNKNOWN, SMPI_BASE_RSP, SMPI_BASE_RBP, SMPI_OUTERMOST } base;
};
struct smpi_unwind_rule smpi_unwind_rule_at(uintptr_t address);

#pragma GCC visibility pop
#endif
