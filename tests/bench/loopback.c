/*
 * loopback: prints the nanoseconds that a UDP packet takes to itself. That is of the fastest of
 * many short rounds, which whatever else runs on the machine has left alone.
 */
#include <arpa/inet.h>
#include <stdio.h>

#include "base/clock.h"

enum {
    ROUNDS = 1000,
    PACKETS = 500
};

static bool echo(int fd)
{
    char packet[64] = {0};

    return send(fd, packet, sizeof packet, 0) > 0 && recv(fd, packet, sizeof packet, 0) > 0;
}

int main(void)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof own;
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    uint64_t fastest = UINT64_MAX;

    if (fd < 0 || bind(fd, (struct sockaddr *)&own, size) != 0 ||
        getsockname(fd, (struct sockaddr *)&own, &size) != 0 ||
        connect(fd, (struct sockaddr *)&own, size) != 0)
        return 1;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = kp_clock(CLOCK_MONOTONIC);

        for (int i = 0; i < PACKETS; i++)
            if (!echo(fd))
                return 1;
        uint64_t taken = kp_clock(CLOCK_MONOTONIC) - start;

        fastest = taken < fastest ? taken : fastest;
    }
    printf("%.0f\n", (double)fastest / PACKETS);
    return 0;
}
