#include "view/measures/measure_view.h"

#include "view/measures/drops.h"
#include "view/measures/interrupts.h"
#include "view/measures/irqs_off.h"
#include "view/measures/memory.h"
#include "view/measures/plain.h"
#include "view/measures/queue_delays.h"
#include "view/measures/requests.h"
#include "view/measures/waits.h"

static const struct kp_measure_view *const views[KP_MEASURES] = {
    [KP_MEASURE_WAITS] = &kp_waits_view,       [KP_MEASURE_QUEUE_DELAYS] = &kp_queue_delays_view,
    [KP_MEASURE_MEMORY] = &kp_memory_view,     [KP_MEASURE_IRQS_OFF] = &kp_irqs_off_view,
    [KP_MEASURE_WALL] = &kp_waits_view,        [KP_MEASURE_INTERRUPTS] = &kp_interrupts_view,
    [KP_MEASURE_MAPPINGS] = &kp_mappings_view, [KP_MEASURE_REQUESTS] = &kp_requests_view,
    [KP_MEASURE_DROPS] = &kp_drops_view,
};

struct kp_measure_view kp_measure_view_of(enum kp_measure measure)
{
    struct kp_measure_view view = {0};

    if (views[measure])
        view = *views[measure];
    if (!view.add_columns) {
        view.add_columns = kp_add_plain_columns;
        view.add_cells = kp_add_plain_cells;
    }
    if (!view.list_losses)
        view.list_losses = kp_list_plain_losses;
    if (!view.find)
        view.find = kp_find_plain_cost;
    return view;
}
