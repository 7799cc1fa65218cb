/* What the desktop sends a board's recorder to do. It is the first message to the board. */
#ifndef KP_BOARD_ERRAND_H
#define KP_BOARD_ERRAND_H

#include "base/bytes.h"
#include "base/string_list.h"

/* It owns its strings. The words of the command go to execvp() as they are, and to no shell. */
struct kp_errand {
    char *modules;             /* to trace, as kp_calls does; NULL to run the daemon */
    struct kp_strings options; /* the daemon's or the trace's, as "--name=value" */
    struct kp_strings command; /* may be empty */
    uint64_t duration;         /* after which it ends, or 0 */
    uint64_t pid;              /* with which it ends if there is no command, or 0 */
    uint64_t now;              /* the desktop's time of day, as a board's clock may be in 1970 */
    uint64_t link_timeout;
};

void kp_errand_encode(struct kp_buf *out, const struct kp_errand *errand);
/* False on nonsense. Release it either way. */
bool kp_errand_decode(const struct kp_buf *body, struct kp_errand *errand);
void kp_errand_release(struct kp_errand *errand);
#define KP_AUTO_ERRAND KP_CLEANUP(kp_errand_release)

/* A list of any length, as a part of a message. */
void kp_errand_put_strings(struct kp_buf *out, const struct kp_strings *strings);
void kp_errand_get_strings(struct kp_cursor *cursor, struct kp_strings *strings);

#endif
