/*
 * turns JOB HZ ROUNDS DIRECTORY CONTROL ACK: times short turns of a job, "cpu" or "syscall". In
 * each round, in random order, it runs unprofiled, under the floor, under the paused kprofd of
 * DIRECTORY and under the disabled perf that listens to the pipes CONTROL and ACK. A virtual
 * machine's speed drifts by far more than sampling costs, but hardly within a round. It prints each
 * round's slowdowns in percent.
 *
 * The floor is the least that sampling can cost: kprofd's events, with the samples left unread.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/index.h"
#include "base/numbers.h"
#include "control/socket.h"
#include "event/event.h"
#include "event/perf_ring.h"

enum recorder {
    NONE,
    FLOOR,
    KPROF,
    PERF,
    RECORDERS
};

enum {
    RING_SIZE = 2 << 20,
    TEXT_SIZE = 512 << 10,
    SYSTEM_CALLS = 200000
};

struct counter {
    int fd;
    struct perf_ring ring;
};

struct bench {
    bool system_calls;
    const char *directory;
    int control, ack;
    KP_VEC(struct counter) floor;
    uint8_t text[TEXT_SIZE], packed[2 * TEXT_SIZE];
};

static bool open_floor(struct bench *bench, uint64_t rate)
{
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                             .size = sizeof attributes,
                                             .config = PERF_COUNT_SW_CPU_CLOCK,
                                             .sample_period = KP_SECOND / rate,
                                             .sample_type =
                                                 PERF_RING_SAMPLE_TYPE | PERF_SAMPLE_CALLCHAIN,
                                             .disabled = 1,
                                             .use_clockid = 1,
                                             .clockid = CLOCK_MONOTONIC};
        struct counter *counter = kp_vec_add(&bench->floor);

        counter->fd = kp_perf_event_open(&attributes, -1, cpu);
        if (!perf_ring_map(&counter->ring, counter->fd, RING_SIZE))
            return false;
    }
    return true;
}

static bool switch_floor(struct bench *bench, bool on)
{
    KP_EACH(counter, &bench->floor) {
        if (ioctl(counter->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
            return false;
        perf_ring_refresh(&counter->ring);
        counter->ring.tail = counter->ring.head;
        perf_ring_commit(&counter->ring);
    }
    return true;
}

static bool switch_recorder(struct bench *bench, enum recorder recorder, bool on)
{
    char reply[KP_CONTROL_MESSAGE_SIZE];

    if (recorder == KPROF)
        return kp_control_exchange(bench->directory, on ? "resume" : "pause", NULL, reply) == 0;
    if (recorder == PERF)
        return dprintf(bench->control, "%s\n", on ? "enable" : "disable") > 0 &&
               read(bench->ack, reply, sizeof reply) > 0;
    return recorder == NONE || switch_floor(bench, on);
}

static void work(struct bench *bench, size_t divisor)
{
    uLongf size = sizeof bench->packed;

    if (!bench->system_calls)
        compress(bench->packed, &size, bench->text, TEXT_SIZE / divisor);
    for (size_t i = 0; bench->system_calls && i < SYSTEM_CALLS / divisor; i++)
        syscall(SYS_getppid);
}

/* A little work comes first, as switching a recorder leaves the caches cold. */
static double time_turn(struct bench *bench)
{
    work(bench, 8);
    uint64_t start = kp_monotonic();

    work(bench, 1);
    return (double)(kp_monotonic() - start);
}

static bool play_round(struct bench *bench, uint64_t round)
{
    enum recorder order[RECORDERS] = {NONE};
    double times[RECORDERS];

    for (unsigned i = 1; i < RECORDERS; i++) {
        size_t other = (kp_hash_mix(round + 1, (uint64_t)i << 32) >> 8) % (i + 1);
        order[i] = order[other];
        order[other] = (enum recorder)i;
    }
    for (size_t i = 0; i < RECORDERS; i++) {
        if (!switch_recorder(bench, order[i], true))
            return false;
        times[order[i]] = time_turn(bench);
        if (!switch_recorder(bench, order[i], false))
            return false;
    }
    for (size_t i = FLOOR; i < RECORDERS; i++)
        printf("%.3f%c", 100 * (times[i] / times[NONE] - 1), i == PERF ? '\n' : ' ');
    return true;
}

int main(int argc, char **argv)
{
    static struct bench bench;
    uint64_t rate, rounds, random = 1;

    if (argc != 7 || !kp_parse_number(argv[2], &rate) || !rate ||
        !kp_parse_number(argv[3], &rounds))
        return 2;
    bench.system_calls = kp_equal(argv[1], "syscall");
    bench.directory = argv[4];
    bench.control = open(argv[5], O_WRONLY);
    bench.ack = open(argv[6], O_RDONLY);
    for (size_t i = 0; i < TEXT_SIZE; i++)
        bench.text[i] = (uint8_t)('0' + ((random = kp_hash_mix(random, i)) >> 8) % 64);
    bool working = open_floor(&bench, rate);

    for (uint64_t round = 0; working && round < rounds; round++)
        working = play_round(&bench, round);
    if (!working)
        perror("turns");
    return !working;
}
