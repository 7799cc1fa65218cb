/* Answers "why do I see nothing?". */
#ifndef KP_PROFILE_LOAD_DIAGNOSIS_H
#define KP_PROFILE_LOAD_DIAGNOSIS_H

#include "profile/select/symbol_filter.h"

/* Why a loaded profile has no cells, with the remedy. The caller frees it. */
char *kp_profile_why_empty(const struct kp_profile *profile);
/*
 * For a profile with stacks, of code that has no samples of its own: what it has in its callees,
 * and the command that shows it. NULL if it has none. The caller frees it.
 */
char *kp_profile_describe_callees(struct kp_profile *profile);
/* Why -i leaves nothing of these profiles, or NULL if it does match. The caller frees it. */
char *kp_why_no_function(const struct kp_symbol_filter *filter,
                         struct kp_symbolizer *const *symbolizers, size_t count);
/* As kp_suggest_for_daemon(), for a command that records, on the profile's board if it has one. */
char *kp_suggest_recording(const char *command, const struct kp_profile *profile);
/* Fails, and says how to record it, if no run recorded the profile's measure. */
KP_RESULT kp_profile_check_recorded(const struct kp_profile *profile);
/* Whether having no cells means that there were no waits, say, and not that something is amiss. */
bool kp_profile_is_rightly_empty(const struct kp_profile *profile);

#endif
