/*
 * callers JOB: calls libc from main > stage > JOB, for half a second of CPU time. It is built with
 * frame pointers, and Debian's libc is not.
 *
 *     reader    read(), which has no frame
 *     copier    memcpy(), the same in user mode
 *     asker     ioctl(), whose return address lies 11 words up the stack
 *     sorter    qsort(), which reuses the frame pointer's register and calls back
 *     distant   a function with no frame pointer, whose return address is out of reach
 *     sleeper   waits in poll() instead
 */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

static char data[2][1 << 20];
static int zero;

static void reader(void)
{
    if (read(zero, data, sizeof data) < 0)
        exit(1);
}

static void copier(void)
{
    memcpy(data[0], data[1], sizeof data[0]);
}

static void asker(void)
{
    for (int i = 0; i < 1000; i++)
        ioctl(zero, 0);
}

static int compare(const void *a, const void *b)
{
    return *(const char *)a - *(const char *)b;
}

static void sorter(void)
{
    qsort(data, 10000, 1, compare);
}

/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes) */
__attribute__((optimize("omit-frame-pointer"))) static void roomy(void)
{
    volatile char room[4096];

    for (size_t i = 0; i < 1000000; i++)
        room[i % sizeof room] = 0;
}

static void distant(void)
{
    roomy();
}

static void sleeper(void)
{
    for (int i = 0; i < 20; i++)
        poll(NULL, 0, 10);
    exit(0);
}

static void stage(void (*job)(void))
{
    while (clock() < CLOCKS_PER_SEC / 2)
        job();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } jobs[] = {{"reader", reader}, {"copier", copier},   {"asker", asker},
                {"sorter", sorter}, {"distant", distant}, {"sleeper", sleeper}};

    zero = open("/dev/zero", O_RDONLY);
    for (size_t i = 0; argc == 2 && i < sizeof jobs / sizeof *jobs; i++)
        if (strcmp(argv[1], jobs[i].name) == 0)
            stage(jobs[i].run);
    return 0;
}
