// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
#include <linux/module.h>

#include "dp.h"

void many_call_other_twin(void);

static DP_DISTINCT void twin(void)
{
    DP_SPIN(100000);
}

void many_call_other_twin(void)
{
    twin();
}
