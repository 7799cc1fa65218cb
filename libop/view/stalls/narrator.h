/*
 * The words of a stall's story (story.h): the names of its tasks, code and handlers, and the list
 * of steps that is being written. A step lasts until the next one begins, so steps that are added
 * in order of time cover all of it.
 */
#ifndef KP_VIEW_STALLS_NARRATOR_H
#define KP_VIEW_STALLS_NARRATOR_H

#include "profile/load/kept_stalls.h"
#include "profile/query/symbolizer.h"
#include "view/stalls/activity.h"

/* Its texts are never NULL, and lie in the narrator's `texts`. */
struct kp_story_step {
    uint64_t offset, duration;
    const char *what;
    const char *symbol, *line, *task; /* "" if it has none */
    uint32_t location;                /* of the symbol and the line, or KP_NONE */
    uint32_t cpu;
    uint32_t depth; /* how many wake-ups it lies behind the subject */
    bool is_aside;  /* it says what went on meanwhile, and is no event */
    bool is_gap;
};

typedef KP_VEC(struct kp_story_step) kp_story_steps;

/* It borrows all that it points to. */
struct kp_narrator {
    struct kp_symbolizer *symbolizer;
    const struct kp_kept_stall *stall;
    const struct kp_activity *activity;
    const struct kp_subject *subject;
    struct kp_names *texts;
    kp_story_steps *steps;
    uint32_t depth;
    bool is_stop;          /* the subject is a transmit queue that stood still */
    bool sees_completions; /* so a handler with none in it can be said to have completed nothing */
};

/* Where and when a step begins. `task` and `node` are the stretch's, or KP_NONE. */
struct kp_cue {
    uint64_t time;
    uint32_t cpu, task, node;
    bool has_no_line; /* the node stands for its whole function */
};

/* A step cannot begin before the one before it, and is moved up to that. */
KP_PRINTF(3, 4)
struct kp_story_step *kp_narrate(struct kp_narrator *narrator, struct kp_cue cue,
                                 const char *format, ...);

/* The texts that these return last as long as `texts`. */

KP_PRINTF(2, 3) const char *kp_phrase(const struct kp_narrator *narrator, const char *format, ...);
/* "1.25 ms" */
const char *kp_length_phrase(const struct kp_narrator *narrator, uint64_t nanoseconds);
/* "fio/412", or "idle". */
const char *kp_task_phrase(const struct kp_narrator *narrator, uint32_t task);
/* "nvme_irq", or "unknown code" for KP_NONE. */
const char *kp_function_phrase(const struct kp_narrator *narrator, uint32_t node);
/* "nvme_irq (pci.c:1080)" */
const char *kp_site_phrase(const struct kp_narrator *narrator, uint32_t node);
/* "interrupt nvme0q1", "a timer" */
const char *kp_handler_phrase(const struct kp_narrator *narrator, const struct kp_handler_run *run);
/* "msleep, called by dp_reset (dpNic.c:80)". `*node` goes in as the stack, and out as that line. */
const char *kp_call_phrase(const struct kp_narrator *narrator, uint32_t *node);

/* Whether it is code of the driver that the story is about. False for KP_NONE. */
bool kp_node_is_drivers(const struct kp_narrator *narrator, uint32_t node);
/* The innermost and the outermost frame of a stack in that driver, or else in any; or KP_NONE. */
uint32_t kp_innermost_in_driver(const struct kp_narrator *narrator, uint32_t stack);
uint32_t kp_outermost_in_driver(const struct kp_narrator *narrator, uint32_t stack);

static inline struct kp_cue kp_cue_of(const struct kp_stretch_event *event)
{
    return (struct kp_cue){
        .time = event->time, .cpu = event->cpu, .task = event->task, .node = event->node};
}

/* What lasts less than this is not worth a step. */
static inline uint64_t kp_least_told(const struct kp_narrator *narrator)
{
    return KP_MAX(narrator->subject->elapsed / 50, 1U);
}

#endif
