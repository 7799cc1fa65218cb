/*
 * The kernel's messages of level warning and above, from /dev/kmsg. Each becomes a mark, with
 * "kernel: " before its text, so that a timeline shows it and --since can name it.
 */
#ifndef KP_DAEMON_SOURCE_KERNEL_MESSAGES_H
#define KP_DAEMON_SOURCE_KERNEL_MESSAGES_H

#include "daemon/source/source.h"

/* It adds no source if the messages may not be read. */
void kernel_messages_add(struct sources *sources);
/*
 * The label for a record of /dev/kmsg, which the caller frees, or NULL if it is worth no mark.
 * Documentation/ABI/testing/dev-kmsg has the format.
 */
char *kernel_message_label(const char *record);

#endif
