#include "base/order.h"

struct kp_order kp_order_by_key(const uint32_t *keys, size_t count, size_t limit)
{
    struct kp_order order = {kp_resize(NULL, count, sizeof *order.items),
                             KP_NEW_ARRAY(uint32_t, limit + 1)};
    /* Each of these moves on from its key's start to its end, which is the next one's start. */
    uint32_t *next = order.ends;

    for (size_t i = 0; i < count; i++)
        next[keys[i] + 1]++;
    for (size_t key = 1; key < limit; key++)
        next[key] += next[key - 1];
    for (uint32_t i = 0; i < count; i++)
        order.items[next[keys[i]]++] = i;
    return order;
}

void kp_order_release(struct kp_order *order)
{
    free(order->items);
    free(order->ends);
}
