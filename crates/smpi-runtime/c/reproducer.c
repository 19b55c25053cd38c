static void wrong(const char *side, int word, unsigned found, unsigned expected)
{
    printf("rank %d: word %d of the %s buffer is %#x, not %#x\n", rank, word, side, found, expected);
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void unmet(const char *condition, const char *call)
{
    printf("rank %d: after %s, %s does not hold\n", rank, call, condition);
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void measure(double levels[3])
{
    struct mallinfo2 heap = mallinfo2();
    levels[0] = heap.uordblks + heap.hblkhd;
    FILE *sizes = fopen("/proc/self/statm", "r");
    long pages = 0;
    if (fscanf(sizes, "%ld", &pages) == 1)
        levels[1] = (double)pages * sysconf(_SC_PAGESIZE) - heap.arena - heap.hblkhd;
    fclose(sizes);
    DIR *list = opendir("/proc/self/fd");
    for (levels[2] = 0; readdir(list);)
        levels[2]++;
    closedir(list);
}

int main(int argc, char **argv)
{
    BEFORE_INIT;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    AFTER_INIT;
    double before[3], after[3], cycles = CYCLES;
    /* The first stretch is a warm-up. */
    for (int stretch = 0; stretch < 3; stretch++) {
        measure(before);
        for (int done = 0; done < cycles; done++) {
            CYCLE();
            if (done % 8 == 7)
                MPI_Barrier(MPI_COMM_WORLD);
        }
        measure(after);
        if (stretch)
            printf("rank %d keeps for each cycle: %.12g heap bytes, %.0f mapped bytes, %.2f descriptors\n", rank,
                   (long)((after[0] - before[0]) / cycles * 10 + 0.5) / 10.0, (after[1] - before[1]) / cycles, (after[2] - before[2]) / cycles);
        fflush(stdout);
    }
    MPI_Finalize();
    return 0;
}
