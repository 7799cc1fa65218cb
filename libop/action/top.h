/*
 * kp_top from start to end: finds a daemon or starts one, and then refreshes, computes and shows a
 * screen, over and over. It draws on the terminal if it can, and otherwise prints to stdout.
 */
#ifndef KP_ACTION_TOP_H
#define KP_ACTION_TOP_H

#include "board/options.h"
#include "profile/select/selection.h"

/* The command line owns the strings. */
struct kp_top_options {
    struct kp_selection_options selection;
    struct kp_measure_options measure;
    struct kp_board_options board;
    struct kp_strings events;
    char *vmlinux;
    uint64_t window, delay, frames, rows;
    bool idle, plain;
};

/* Returns when the user quits, after `frames`, or without a terminal when the daemon ends. */
KP_RESULT kp_top_run(struct kp_cli *cli, const struct kp_selection *selection,
                     const struct kp_top_options *settings);

#endif
