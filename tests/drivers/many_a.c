// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/* Built with -ffunction-sections: 300 functions, each in a section of its own, and two twins. */
#include <linux/module.h>

#include "dp.h"

#define TEN(each, n)                                                                               \
    each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)        \
        each(n##8) each(n##9)
#define HUNDRED(each, n)                                                                           \
    TEN(each, n##0)                                                                                \
    TEN(each, n##1) TEN(each, n##2) TEN(each, n##3) TEN(each, n##4) TEN(each, n##5)                \
        TEN(each, n##6) TEN(each, n##7) TEN(each, n##8) TEN(each, n##9)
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

static int __init many_init(void)
{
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
