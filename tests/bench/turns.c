/*
 * floor HZ COMMAND...: the least that sampling can cost. Runs a command under the timer events that
 * kprofd would open, with stacks, and throws the samples away unread.
 */
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/ring.h"
#include "event/event.h"

enum {
    RING_SIZE = 2 << 20
};

int main(int argc, char **argv)
{
    size_t cpus = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    KP_AUTO_FREE struct ring *rings = KP_NEW_ARRAY(struct ring, cpus);
    KP_AUTO_FREE struct pollfd *waits = KP_NEW_ARRAY(struct pollfd, cpus + 1);
    uint64_t rate;
    int status = 1;

    if (argc < 3 || !kp_parse_number(argv[1], &rate) || !rate)
        return 2;
    for (size_t cpu = 0; cpu < cpus; cpu++) {
        struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                             .size = sizeof attributes,
                                             .config = PERF_COUNT_SW_CPU_CLOCK,
                                             .sample_period = KP_SECOND / rate,
                                             .sample_type =
                                                 RING_SAMPLE_TYPE | PERF_SAMPLE_CALLCHAIN,
                                             .use_clockid = 1,
                                             .clockid = CLOCK_MONOTONIC};
        waits[cpu] = (struct pollfd){kp_perf_event_open(&attributes, -1, (int)cpu), POLLIN, 0};
        if (!ring_map(&rings[cpu], waits[cpu].fd, RING_SIZE)) {
            perror("floor");
            return 1;
        }
    }
    pid_t child = fork();
    if (child == 0)
        _exit(execvp(argv[2], argv + 2));
    waits[cpus] = (struct pollfd){(int)syscall(SYS_pidfd_open, child, 0), POLLIN, 0};
    while (waitpid(child, &status, WNOHANG) == 0 && poll(waits, cpus + 1, 1000) >= 0) {
        for (size_t cpu = 0; cpu < cpus; cpu++) {
            ring_refresh(&rings[cpu]);
            rings[cpu].tail = rings[cpu].head;
            ring_commit(&rings[cpu]);
        }
    }
    return status != 0;
}
