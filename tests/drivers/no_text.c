// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
/* All of its code is init code, so it has no .text section. */
#include <linux/module.h>

#include "dp.h"

static int __init no_text_init(void)
{
    DP_SPIN(200000);
    return 0;
}
module_init(no_text_init);

static void __exit no_text_exit(void)
{
}
module_exit(no_text_exit);

MODULE_DESCRIPTION("Test module for kprof with no .text");
MODULE_LICENSE("GPL");
