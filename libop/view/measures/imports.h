/* What the functions that a module imports say about its memory. Its .ko must be found for that. */
#ifndef KP_VIEW_MEASURES_IMPORTS_H
#define KP_VIEW_MEASURES_IMPORTS_H

#include "profile/query/symbolizer.h"

/* Adds a sentence if the module can take memory or mappings in a way that is not followed. */
void kp_imports_list_unfollowed(struct kp_symbolizer *symbolizer, uint32_t image,
                                struct kp_strings *lines);
/* Whether it gives memory back when the kernel runs short, as a file system does. */
bool kp_imports_show_cache(struct kp_symbolizer *symbolizer, uint32_t image);

#endif
