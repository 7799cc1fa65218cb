// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/* The second module: dpNic calls it, and it calls the kernel. */
#include <linux/module.h>
#include <linux/string.h>

#include "dp.h"

static u8 zeroes[1 << 16];

u32 dp_core_checksum(const void *data, unsigned int size)
{
    const u8 *bytes = data;
    u32 sum = 0;

    while (size--)
        sum = sum * 31 + *bytes++;
    return sum;
}
EXPORT_SYMBOL_GPL(dp_core_checksum);

void dp_core_scan(unsigned int microseconds)
{
    u64 end = sched_clock() + (u64)microseconds * 1000;

    while (sched_clock() < end && !memchr_inv(zeroes, 0, sizeof(zeroes)))
        barrier();
}
EXPORT_SYMBOL_GPL(dp_core_scan);

MODULE_DESCRIPTION("Library module of kprof's sample driver");
MODULE_LICENSE("GPL");
