/*
 * The desktop's answers to the questions of shelf.h. A board's binaries are stripped, and its link
 * may be the very thing under test. So a build's file is taken from the desktop's build tree where
 * that has it, by its build id. Of the others, the board sends modules whole and programs' names.
 *
 * A board says only which build it means. Where that is stored is decided here, as for any build.
 */
#ifndef KP_BOARD_BUILD_TREE_H
#define KP_BOARD_BUILD_TREE_H

#include "board/link.h"
#include "image/search.h"

/* It borrows both. */
struct kp_build_tree {
    int dir; /* the session directory; -1 if the board may store nothing */
    struct kp_search *search;
};

bool kp_build_tree_is_asked(enum kp_message_type type);
KP_RESULT kp_build_tree_answer(const struct kp_build_tree *tree, const struct kp_message *question,
                               struct kp_buf *answer);

#endif
