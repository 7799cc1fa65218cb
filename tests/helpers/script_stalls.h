/*
 * The verbs of a script (script.h) that fill the rings of recent events and trigger stalls. Each
 * happens now, on the current CPU and in the current task. A KEY is any number.
 *
 *     rings [virtual|real [MICROSECONDS]]    first; the last is --stall
 *     pass MICROSECONDS
 *     switch STATE TID COMM                  the current task leaves, and that one runs
 *     wake TID    enter|leave TYPE FUNCTION [DEVICE]    queue FUNCTION
 *     issue|complete KEY FUNCTION    delay MICROSECONDS FUNCTION    late MICROSECONDS
 *     overwrite                              this CPU's ring loses all that it has
 *     stall TRIGGER MICROSECONDS USUAL KEY FUNCTION DEVICE OPERATION [STACK]    "-" is none
 *     snapshot [LABEL]
 */
#ifndef KP_TESTS_HELPERS_SCRIPT_STALLS_H
#define KP_TESTS_HELPERS_SCRIPT_STALLS_H

#include "helpers/stage.h"
#include "record/stall_records.h"

/* Start it zeroed, and set the first two. It must not move. */
struct script_rings {
    uint64_t (*address_of)(void *context, const char *function); /* 0 if there is none */
    void *context;

    kp_ring_events events;
    struct kp_names devices;
    uint64_t limit;
};

/* False for a verb that is not one of these. */
bool script_rings_play(struct script_rings *rings, struct stage *stage,
                       const struct kp_strings *words);
void script_rings_release(struct script_rings *rings);

#endif
