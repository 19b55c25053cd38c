/* The memory that a rank shares with the simulator, which `child/lanes.rs` describes, and whose turn it is there. */
#include "lanes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum turn { RANKS_TURN, SIMULATORS_TURN, ASLEEP, STOPPED };
enum { HEAD_BYTES = 64, FIRST_LANE_END = 136 << 10, LANE_BYTES = 4 << 10, LANES = 256 };
enum { SHARED_BYTES = FIRST_LANE_END + LANES * LANE_BYTES };
/* A few microseconds, in which the simulator answers a call that does not block. */
enum { SPINS = 200 };

static struct head {
    uint32_t wants_bell, last_lane, allows_threads, calling_threads, writes;
} *head;

static int bell = -1;
static char is_taken[LANES];

static struct smpi_lane *lane_of(struct head *start, size_t number)
{
    return (void *)((char *)start + (number ? FIRST_LANE_END + (number - 1) * LANE_BYTES : HEAD_BYTES));
}

static size_t number_of(const struct smpi_lane *lane)
{
    size_t offset = (const char *)lane - (const char *)head;
    return offset < FIRST_LANE_END ? 0 : 1 + (offset - FIRST_LANE_END) / LANE_BYTES;
}

/* Null if this process has no simulator. */
static struct head *map_lanes(struct ucred *simulator, int *socket, int *file)
{
    const char *descriptors = getenv("SMPI_CHANNEL");
    socklen_t length = sizeof *simulator;
    if (!descriptors || sscanf(descriptors, "%d,%d", socket, file) != 2 || getsockopt(*socket, SOL_SOCKET, SO_PEERCRED, simulator, &length))
        return NULL;
    void *pages = (void *)syscall(SYS_mmap, NULL, (size_t)SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, *file, 0L);
    return pages == MAP_FAILED ? NULL : pages;
}

void smpi_wait_for_start(void)
{
    int socket, file;
    struct head *start = map_lanes(&(struct ucred){0}, &socket, &file);
    if (start) {
        smpi_wait_for_turn(lane_of(start, 0));
        syscall(SYS_munmap, start, (size_t)SHARED_BYTES);
    }
}

pid_t smpi_open_lanes(void)
{
    int file;
    struct ucred simulator;
    if (!(head = map_lanes(&simulator, &bell, &file)))
        return 0;
    close(file);
    fcntl(bell, F_SETFD, FD_CLOEXEC);
    smpi_wait_for_turn(lane_of(head, 0));
    return simulator.pid;
}

void smpi_allow_threads(void)
{
    __atomic_store_n(&head->allows_threads, 1, __ATOMIC_RELEASE);
}

uint32_t *smpi_writes(void)
{
    return &head->writes;
}

int smpi_has_one_lane(void)
{
    return !__atomic_load_n(&head->last_lane, __ATOMIC_ACQUIRE);
}

struct smpi_lane *smpi_take_lane(int may_be_any)
{
    static SMPI_THREAD_LOCAL int is_counted;
    if (!is_counted)
        is_counted = __atomic_add_fetch(&head->calling_threads, 1, __ATOMIC_RELAXED);
    uint32_t lanes = may_be_any && head->allows_threads ? LANES : 1;
    for (uint32_t number = 0; number < lanes; number++) {
        if (__atomic_exchange_n(&is_taken[number], 1, __ATOMIC_ACQUIRE))
            continue;
        uint32_t last = __atomic_load_n(&head->last_lane, __ATOMIC_RELAXED);
        while (last < number && !__atomic_compare_exchange_n(&head->last_lane, &last, number, 1, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
            ;
        return lane_of(head, number);
    }
    return NULL;
}

const char *smpi_why_no_lane(void)
{
    return head->allows_threads ? "the simulator takes at most 256 threads of a rank in MPI at once"
                                : "two threads are in MPI at once, but the program has not asked for MPI_THREAD_MULTIPLE";
}

void smpi_release_lane(struct smpi_lane *lane)
{
    __atomic_store_n(&is_taken[number_of(lane)], 0, __ATOMIC_RELEASE);
}

size_t smpi_room_in(const struct smpi_lane *lane)
{
    return (number_of(lane) ? LANE_BYTES : FIRST_LANE_END - HEAD_BYTES) - sizeof *lane;
}

void smpi_hand_over(struct smpi_lane *lane, size_t bytes, int has_more)
{
    lane->batch_bytes = bytes;
    lane->has_more = has_more;
    __atomic_store_n(&lane->turn, SIMULATORS_TURN, __ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&head->wants_bell, __ATOMIC_SEQ_CST) || !__atomic_exchange_n(&head->wants_bell, 0, __ATOMIC_SEQ_CST))
        return;
    if (send(bell, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 && errno != EAGAIN)
        smpi_give_up("the simulator is gone, or the program has closed its descriptor");
}

static inline void relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

void smpi_wait_for_turn(struct smpi_lane *lane)
{
    int spins = __atomic_load_n(&lane->may_spin, __ATOMIC_RELAXED) ? SPINS : 0;
    while (spins-- && __atomic_load_n(&lane->turn, __ATOMIC_RELAXED) == SIMULATORS_TURN)
        relax();
    uint32_t turn = SIMULATORS_TURN;
    __atomic_compare_exchange_n(&lane->turn, &turn, ASLEEP, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    while ((turn = __atomic_load_n(&lane->turn, __ATOMIC_ACQUIRE)) == ASLEEP)
        syscall(SYS_futex, &lane->turn, FUTEX_WAIT, ASLEEP, NULL, NULL, 0);
    if (turn == STOPPED) {
        /* What this rank has printed so far should still be seen. */
        fflush(NULL);
        _exit(1);
    }
}
