/* A sample's raw addresses as frames, by the maps of the sample's own time. */
#ifndef KP_DAEMON_STACK_H
#define KP_DAEMON_STACK_H

#include "recorder.h"

struct stack {
    struct kp_frame frames[KP_DEEPEST_STACK];
    size_t depth;
    const struct mapping *mapping; /* of the last user frame */
    unsigned innermost, all;       /* landmarks */
    enum kp_context context;
    bool unplaced, cut, cut_in_kernel;
    bool outsider; /* of a task that has no number in the daemon's PID namespace */
};

/* An unplaced kernel frame keeps its address, for a later try. */
void stack_resolve(struct stack *stack, struct recorder *recorder, const struct process *process,
                   const struct sample_record *record);

#endif
