/* What kp_record and kp_calls wait for: a command, a time, or Ctrl-C. */
#ifndef KP_CLI_JOB_H
#define KP_CLI_JOB_H

#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/string_list.h"
#include "base/vec.h"

/*
 * It owns the child and both descriptors, which start as -1. `gate` is open only until the start.
 * A process has one, on its main thread, since it takes the signals.
 */
struct kp_job {
    pid_t pid; /* 0 with no command, or once it has ended */
    int gate, signals;
    uint64_t deadline;
    bool timed_out, is_group;
    int status; /* as kp_exit_status() gives it; 0 if the command was ended for its time */
};

/* A wait status as a shell would give it. */
int kp_exit_status(int wait_status);

/* Forks the command, if there is one, and holds it back. From here on, signals only end the job. */
KP_RESULT kp_job_prepare(struct kp_job *job, const struct kp_strings *words);
/* For a command that no terminal signals: its children then get each signal too. */
void kp_job_make_group(struct kp_job *job);
/* A duration of 0 is no limit. A command that outlasts it is sent SIGTERM. */
void kp_job_start(struct kp_job *job, uint64_t duration);
/* Waits for up to `longest`, and returns whether the job is over. */
bool kp_job_wait(struct kp_job *job, uint64_t longest);
/* Waits for the command, which may be slow to end. */
void kp_job_release(struct kp_job *job);

/* Of any process or thread. A zombie has. */
bool kp_process_has_ended(uint64_t pid);

#endif
