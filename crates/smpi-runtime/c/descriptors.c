/* File descriptors. They are only counted until they rise. From then on each is charged to the call that opened it. */

enum { MOST_OPENERS = 64, HIGHEST_DESCRIPTOR = 1 << 15 };

static int charges_descriptors;
static struct smpi_probe_site openers[MOST_OPENERS];
static struct smpi_probe_site *opener_of[HIGHEST_DESCRIPTOR];
static long charged_descriptors;

static struct smpi_probe_site *opener_for(const char *call)
{
    struct smpi_probe_site *opener = openers;
    while (opener < openers + MOST_OPENERS - 1 && opener->call && strcmp(opener->call, call))
        opener++;
    *opener = (struct smpi_probe_site){.call = call, .objects = opener->objects};
    for (const char *letter = call; *letter; letter++)
        opener->key = opener->key * 131 + *letter;
    return opener;
}

/* Marks those that are open, if `is_open` is given. */
static long list_descriptors(char *is_open)
{
    DIR *list = opendir("/proc/self/fd");
    need(list != NULL, "/proc/self/fd cannot be read; there may be no descriptor left");
    long count = 0;
    for (struct dirent *entry; (entry = readdir(list));) {
        int number = atoi(entry->d_name);
        if (entry->d_name[0] == '.' || number == dirfd(list))
            continue;
        count++;
        if (is_open && number < HIGHEST_DESCRIPTOR)
            is_open[number] = 1;
    }
    closedir(list);
    return count;
}

static long count_descriptors(void)
{
    /* Linux has told the number as the folder's size since 6.2. */
    struct stat facts;
    return !stat("/proc/self/fd", &facts) && facts.st_size > 0 ? facts.st_size : list_descriptors(NULL);
}

/* Those that were open before the first call go to the call "". */
static void charge_descriptors(const char *call)
{
    long count = count_descriptors();
    if (count == charged_descriptors)
        return;
    static char is_open[HIGHEST_DESCRIPTOR];
    static int end;
    charged_descriptors = count;
    list_descriptors(memset(is_open, 0, sizeof is_open));
    int highest = (char *)memrchr(is_open, 1, sizeof is_open) - is_open;
    end = highest < end ? end : highest + 1;
    for (int number = 0; number < end; number++) {
        if (is_open[number] && !opener_of[number])
            (opener_of[number] = opener_for(call))->objects++;
        if (!is_open[number] && opener_of[number])
            opener_of[number]->objects--, opener_of[number] = NULL;
    }
}
