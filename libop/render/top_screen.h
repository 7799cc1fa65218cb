/*
 * kp_top on ncurses: draws the screen, and turns keys into moves. There is one display at a time.
 * The terminal is restored when it is closed, on exit(), and on any fatal signal but SIGKILL.
 */
#ifndef KP_RENDER_TOP_SCREEN_H
#define KP_RENDER_TOP_SCREEN_H

#include "view/top.h"

enum kp_top_event {
    KP_TOP_TIME_IS_UP,
    KP_TOP_MOVED,  /* the screen must be computed again */
    KP_TOP_RECORD, /* the user wants a recording of kp_top's own */
    KP_TOP_QUIT
};

struct kp_top_display;

/* NULL if stdin and stdout are no terminal, or one that cannot place its cursor. */
struct kp_top_display *kp_top_display_create(struct kp_top *top);
void kp_top_display_destroy(struct kp_top_display *display);
KP_DEFINE_AUTO(kp_top_display)

/* Gives the terminal back for a while, until the next kp_top_display_run(). */
void kp_top_display_leave(void);
/* Draws and takes keys until something is the caller's to do. `deadline` is monotonic. */
enum kp_top_event kp_top_display_run(struct kp_top_display *display, uint64_t deadline);

#endif
