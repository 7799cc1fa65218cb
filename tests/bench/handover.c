/*
 * handover TURNS: two processes on one CPU take turns of 40 us. Each turn is a wake-up and a
 * switch, so that is some 50,000 events a second. It prints the median time from the end of one
 * turn to the start of the next, in nanoseconds. Other work on the machine stretches a few of
 * those, and not the median.
 */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define WORK (KP_MILLISECOND / 25)

static bool take_turn(int from, int to, uint64_t *gap)
{
    uint64_t sent, now;

    if (read(from, &sent, sizeof sent) != sizeof sent)
        return false;
    *gap = kp_monotonic() - sent;
    while ((now = kp_monotonic()) < sent + *gap + WORK)
        ;
    return write(to, &now, sizeof now) == sizeof now;
}

static int compare(const void *left, const void *right)
{
    return KP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

int main(int argc, char **argv)
{
    size_t turns = argc == 2 ? strtoul(argv[1], NULL, 10) / 2 : 0;
    KP_AUTO_FREE uint64_t *gaps = KP_NEW_ARRAY(uint64_t, turns);
    uint64_t start = kp_monotonic();
    int there[2], back[2];

    if (!turns || pipe(there) != 0 || pipe(back) != 0 ||
        write(back[1], &start, sizeof start) != sizeof start)
        return 1;
    bool child = fork() == 0, working = true;

    for (size_t i = 0; working && i < turns; i++)
        working =
            child ? take_turn(there[0], back[1], &gaps[i]) : take_turn(back[0], there[1], &gaps[i]);
    qsort(gaps, turns, sizeof *gaps, compare);
    if (!child && wait(NULL) > 0)
        printf("%ju\n", (uintmax_t)gaps[turns / 2]);
    return !working;
}
