#include "view/measures/irqs_off.h"

#include "view/findings/windows.h"

static void list_caveats(const struct kp_profile *profile, struct kp_strings *lines)
{
    uint64_t unexplained = kp_profile_counter(profile, KP_UNEXPLAINED_TIME);

    kp_vec_push(lines, kp_format("at this rate the shortest window that is always visible is %s; a "
                                 "shorter one is seen only if a sample falls due in it, and then "
                                 "counts as that long, which keeps the total fair",
                                 kp_duration_text((double)kp_windows_period(profile)).text));
    if (unexplained)
        kp_vec_push(lines, kp_format("%s of gaps between samples had another cause, such as a "
                                     "stalled virtual CPU, and are charged to no code",
                                     kp_duration_text((double)unexplained).text));
}

const struct kp_measure_view kp_irqs_off_view = {.list_caveats = list_caveats};
