// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/* Built with -ffunction-sections: 300 functions, each in a section of its own, and two twins. */
#include <linux/module.h>

#include "dp.h"

#define FIVE(each, n, a, b, c, d, e) each(n##a) each(n##b) each(n##c) each(n##d) each(n##e)
#define TEN(each, n) FIVE(each, n, 0, 1, 2, 3, 4) FIVE(each, n, 5, 6, 7, 8, 9)
#define TWENTY(each, n, a, b) TEN(each, n##a) TEN(each, n##b)
#define FORTY(each, n, a, b, c, d) TWENTY(each, n, a, b) TWENTY(each, n, c, d)
#define HUNDRED(each, n) FORTY(each, n, 0, 1, 2, 3) FORTY(each, n, 4, 5, 6, 7) TWENTY(each, n, 8, 9)
#define ALL(each) HUNDRED(each, 1) HUNDRED(each, 2) HUNDRED(each, 3)

#define DEFINE(n)                                                                                  \
    static DP_DISTINCT void many_##n(unsigned int microseconds)                                    \
    {                                                                                              \
        DP_SPIN(microseconds);                                                                     \
    }
#define ADDRESS(n) many_##n,

ALL(DEFINE)
static void (*many[])(unsigned int) = {ALL(ADDRESS)};

void many_call_other_twin(void);

static DP_DISTINCT void twin(void)
{
    DP_SPIN(300000);
}

static bool idle;
module_param(idle, bool, 0);

static int __init many_init(void)
{
    if (idle)
        return 0;
    /* many_100, many_150 and so on, and the last. */
    for (size_t i = 0; i < ARRAY_SIZE(many); i++)
        if (i % 50 == 0 || i + 1 == ARRAY_SIZE(many))
            many[i](50000);
    twin();
    many_call_other_twin();
    return 0;
}
module_init(many_init);

static void __exit many_exit(void)
{
}
module_exit(many_exit);

MODULE_DESCRIPTION("Test module for kprof with hundreds of sections");
MODULE_LICENSE("GPL");
