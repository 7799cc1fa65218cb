/*
 * What a program's .eh_frame says of one instruction: whether the frame pointer leads to its caller
 * there, and if not, where the return address is. For libc's read(), which has no frame:
 *
 *     rule = kp_frame_rules_find(rules, kp_frame_rules_open(rules, libc), offset_in_read);
 *     // rule.shape is KP_FRAME_NO_POINTER, rule.return_word 0 and rule.words 1
 *
 * It knows x86-64 and arm64. Each file is opened once, when it is first asked about.
 */
#ifndef KP_SYMBOLS_FRAME_RULES_H
#define KP_SYMBOLS_FRAME_RULES_H

#include "symbols/finder.h"

enum kp_frame_shape {
    KP_FRAME_UNKNOWN,       /* the file was not found, or does not describe this code */
    KP_FRAME_BY_CONVENTION, /* Go and generated code have frame pointers, and no .eh_frame */
    KP_FRAME_POINTER,
    KP_FRAME_NO_POINTER,
    KP_FRAME_OUTERMOST
};

/* The rest is for KP_FRAME_NO_POINTER. Words count as in kp_call_chain's `user_top`. */
struct kp_frame_rule {
    enum kp_frame_shape shape;
    bool reuses_pointer;  /* the register may hold anything */
    uint32_t return_word; /* KP_NONE if it is in none */
    uint32_t words;       /* from there, the caller's begin this much further on */
};

/* It borrows its finder, and belongs to that one's thread. */
struct kp_frame_rules;

struct kp_frame_rules *kp_frame_rules_create(struct kp_finder *finder);
void kp_frame_rules_destroy(struct kp_frame_rules *rules);

/* A number for a program or library, by which to ask about it. */
uint32_t kp_frame_rules_open(struct kp_frame_rules *rules, const struct kp_image *image);
struct kp_frame_rule kp_frame_rules_find(struct kp_frame_rules *rules, uint32_t file,
                                         uint64_t offset);

#endif
