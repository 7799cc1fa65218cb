/* Uses libkprof so that only wanted() is profiled. Prints each call's result. */
#include <errno.h>
#include <kprof.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define SPIN()                                                                                     \
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)                               \
        for (int turn = 0; turn < 100000; turn++)                                                  \
    __asm__ volatile("")

__attribute__((noinline)) static void wanted(void)
{
    SPIN();
}

__attribute__((noinline)) static void unwanted(void)
{
    SPIN();
    fflush(stdout);
}

static void show(const char *call, int result)
{
    printf("%s: %s\n", call, result ? strerror(errno) : "done");
}

int main(void)
{
    unwanted();
    show("resume", kp_resume());
    show("mark", kp_mark("from the program"));
    wanted();
    show("snapshot", kp_snapshot(NULL));
    show("pause", kp_pause());
    unwanted();
    show("dump", kp_dump());
    show("empty mark", kp_mark(""));
    return 0;
}
