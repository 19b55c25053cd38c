/* Holds each level of its arguments up to the tick after it, and prints the series. */
#include "../../c/base.c"
#include "../../c/map.c"
#include "../../c/record.c"
#include "../../c/tally.c"

#include <stdio.h>
#include <stdlib.h>

void smpi_join_sweep(void)
{
}

int main(int argc, char **argv)
{
    struct smpi_level level = {0};
    if (smpi_record_start())
        return 1;
    for (int index = 1; index + 1 < argc; index += 2) {
        level.value = atol(argv[index]);
        smpi_level_hold(&level, atol(argv[index + 1]), 0);
    }
    const struct smpi_series *series = smpi_entry_at(level.series);
    printf("%lu %lu", series->ticks, series->shift);
    for (int point = 0; point < SMPI_SERIES_POINTS; point++)
        printf(" %u", ((const uint32_t *)(series + 1))[point]);
    return 0;
}
