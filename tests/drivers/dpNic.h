/* SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later */
#ifndef DPNIC_H
#define DPNIC_H

#include "dp.h"

int dp_net_create(void);
void dp_net_destroy(void);
void dp_send_frame(void);

#endif
