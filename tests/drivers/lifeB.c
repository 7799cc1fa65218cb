// SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later
#define LIFE_NAME lifeB
#include "life.h"
