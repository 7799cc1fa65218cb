/* SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later */
/*
 * A module that spends chosen times in each part of its life. It is built under several names,
 * and every function's name starts with the module's, so a sample under the wrong name shows.
 */
#include <linux/module.h>

#include "dp.h"

#define OWN(name) __PASTE(__PASTE(LIFE_NAME, _), name)
/* Expands the name before the kernel's macro turns it into a string. */
#define ENTRY_POINT(declare, function) declare(function)

static unsigned int init_us, exit_us, text_us, cold_us, split_us;
static bool fail;
module_param(init_us, uint, 0);
module_param(exit_us, uint, 0);
module_param(text_us, uint, 0);
module_param(cold_us, uint, 0);
module_param(split_us, uint, 0);
module_param(fail, bool, 0);

static DP_DISTINCT void OWN(text)(unsigned int microseconds)
{
    DP_SPIN(microseconds); /* the hot line in text */
}

static DP_DISTINCT __attribute__((cold)) void OWN(unlikely)(unsigned int microseconds)
{
    DP_SPIN(microseconds); /* the hot line in cold code */
}

/* What follows the call of a cold function is moved out, into a ".cold" part. */
static DP_DISTINCT void OWN(split)(unsigned int microseconds)
{
    if (microseconds) {
        OWN(unlikely)(0);
        DP_SPIN(microseconds);
    }
    OWN(text)(0);
}

static int OWN(setter)(const char *text, const struct kernel_param *parameter __always_unused)
{
    unsigned int microseconds;
    int error = kstrtouint(text, 0, &microseconds);

    DP_SPIN(error ? 200000 : microseconds);
    return error;
}
module_param_call(setter_us, OWN(setter), NULL, NULL, 0200);

static int __init OWN(init)(void)
{
    DP_SPIN(init_us); /* the hot line in init */
    OWN(text)(text_us);
    OWN(split)(split_us);
    if (cold_us)
        OWN(unlikely)(cold_us);
    return fail ? -ENODEV : 0;
}
ENTRY_POINT(module_init, OWN(init));

static void __exit OWN(exit)(void)
{
    DP_SPIN(exit_us);
}
ENTRY_POINT(module_exit, OWN(exit));

MODULE_DESCRIPTION("Life cycle test module for kprof");
MODULE_LICENSE("GPL");
