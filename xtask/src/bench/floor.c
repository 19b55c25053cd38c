/* The least that a halo exchange can cost with a process for each rank: `floor RANKS TRIPS` starts that many copies of
 * itself, and then wakes each and waits for it, that many times. Nothing else is done. */
#include <linux/futex.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct lane {
    _Alignas(64) atomic_int turn;
    atomic_int sleepers;
};

static void pass(struct lane *lane, int turn)
{
    lane->turn = turn;
    if (lane->sleepers)
        syscall(SYS_futex, &lane->turn, FUTEX_WAKE, 1);
}

static void await(struct lane *lane, int turn)
{
    for (int seen; (seen = lane->turn) != turn; lane->sleepers--) {
        lane->sleepers++;
        syscall(SYS_futex, &lane->turn, FUTEX_WAIT, seen, NULL);
    }
}

int main(int argc, char **argv)
{
    int ranks = atoi(argv[1]), trips = atoi(argv[2]), file = argc > 3 ? atoi(argv[3]) : memfd_create("lanes", 0);
    size_t bytes = ranks * sizeof(struct lane);
    struct lane *lanes = argc > 3 || !ftruncate(file, bytes) ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    if (lanes == MAP_FAILED)
        return 1;
    if (argc > 3) {
        for (int trip = 0; trip < trips; trip++) {
            await(&lanes[atoi(argv[4])], 2 * trip + 1);
            pass(&lanes[atoi(argv[4])], 2 * trip + 2);
        }
        return 0;
    }
    for (int rank = 0; rank < ranks; rank++) {
        char words[2][16];
        sprintf(words[0], "%d", file);
        sprintf(words[1], "%d", rank);
        if (posix_spawn(&(pid_t){0}, argv[0], NULL, NULL, (char *[]){argv[0], argv[1], argv[2], words[0], words[1], NULL}, environ))
            return 1;
    }
    for (int trip = 0; trip < trips; trip++) {
        for (int rank = 0; rank < ranks; rank++)
            pass(&lanes[rank], 2 * trip + 1);
        for (int rank = 0; rank < ranks; rank++)
            await(&lanes[rank], 2 * trip + 2);
    }
    while (wait(NULL) > 0)
        ;
    return 0;
}
