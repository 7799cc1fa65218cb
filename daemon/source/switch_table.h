/* Pairs each task's leaving of a CPU with its wake-up and its return, into waits. */
#ifndef KP_DAEMON_SOURCE_SWITCH_TABLE_H
#define KP_DAEMON_SOURCE_SWITCH_TABLE_H

#include "base/map.h"
#include "record/recorder.h"

struct switched_task {
    uint32_t tid;
    bool exited;                /* so its last leaving is no wait */
    bool swept;                 /* and a flush has seen that */
    struct kp_wait_record wait; /* `began` is 0 while it runs; it owns its chains' kernel parts */
};

KP_DEFINE_MAP_TYPE(switched_tasks, struct switched_task)

/* Set `recorder`; the rest starts zeroed. Calls must come in order of time. */
struct switch_table {
    struct kp_recorder *recorder;
    struct switched_tasks tasks;
};

void switch_table_leave(struct switch_table *table, const struct kp_origin *origin,
                        const struct kp_call_chain *chain);
/* The task that has just left can still run. */
void switch_table_preempt(struct switch_table *table, uint32_t tid);
/* The task may have yet to leave its CPU. */
void switch_table_wake(struct switch_table *table, uint32_t tid, const struct kp_origin *origin,
                       const struct kp_call_chain *waker);
void switch_table_return(struct switch_table *table, uint32_t tid, uint64_t time);
void switch_table_set_exited(struct switch_table *table, uint32_t tid, bool exited);
/* Gives the recorder each open wait up to `time`, and forgets the tasks that have exited. */
void switch_table_send_open(struct switch_table *table, uint64_t time);
uint64_t switch_table_count_open(const struct switch_table *table);
/* Forgets all tasks. It can be used on. */
void switch_table_release(struct switch_table *table);

#endif
