/*
 * Remembers the source positions that were looked up in a vmlinux, from one command to the next.
 * libdw parses the whole of each unit that it is asked about, and a report touches hundreds. But a
 * kernel's hot addresses are few and much the same in each recording, so the answers are kept in
 * the cache (cache.h), and a report that has no new address does not read the DWARF at all.
 */
#ifndef KP_SYMBOLS_KNOWN_LINES_H
#define KP_SYMBOLS_KNOWN_LINES_H

#include "symbols/lines.h"

/* Which of the functions in lines.h gave the answer. These numbers are stored in the cache. */
enum kp_line_question {
    KP_ASKED_POSITIONS,
    KP_ASKED_DEFINITION
};

struct kp_known_lines;

/* `file` has the DWARF. It is not borrowed. */
KP_NEVER_NULL struct kp_known_lines *kp_known_lines_create(const struct kp_elf *file);
/* Saves what is new. */
void kp_known_lines_destroy(struct kp_known_lines *known);

/* Replaces `positions` if the answer is known. Their strings last as long as `known`. */
bool kp_known_lines_find(const struct kp_known_lines *known, enum kp_line_question question,
                         uint64_t offset, kp_positions *positions);
void kp_known_lines_add(struct kp_known_lines *known, enum kp_line_question question,
                        uint64_t offset, const kp_positions *positions);

#endif
