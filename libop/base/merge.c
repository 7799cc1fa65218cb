#include "base/merge.h"

static bool is_before(const struct kp_merge_entry *a, const struct kp_merge_entry *b)
{
    return a->time < b->time || (a->time == b->time && a->rank < b->rank);
}

void kp_merge_add(struct kp_merge *merge, void *stream, uint64_t time)
{
    struct kp_merge_entry entry = {.time = time, .rank = merge->added++, .stream = stream};

    if (time == KP_FOREVER)
        return;
    size_t at = kp_vec_push(&merge->heap, entry);
    struct kp_merge_entry *heap = merge->heap.at;

    for (; at && is_before(&entry, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
}

uint64_t kp_merge_time(const struct kp_merge *merge)
{
    return merge->heap.count ? merge->heap.at[0].time : KP_FOREVER;
}

void *kp_merge_first(const struct kp_merge *merge, uint64_t until)
{
    if (!merge->heap.count || merge->heap.at[0].time > until)
        return NULL;
    return merge->heap.at[0].stream;
}

/* The position of the earlier child of `parent`. It is past the end if there is no child. */
static size_t earlier_child(const struct kp_merge *merge, size_t parent)
{
    size_t left = 2 * parent + 1, right = left + 1;

    if (right < merge->heap.count && is_before(&merge->heap.at[right], &merge->heap.at[left]))
        return right;
    return left;
}

uint64_t kp_merge_turn_end(const struct kp_merge *merge)
{
    if (merge->heap.count < 2)
        return KP_FOREVER;
    const struct kp_merge_entry *second = &merge->heap.at[earlier_child(merge, 0)];

    if (merge->heap.at[0].rank < second->rank)
        return second->time;
    return second->time - 1;
}

void kp_merge_advance(struct kp_merge *merge, uint64_t time)
{
    assert(merge->heap.count);
    struct kp_merge_entry *heap = merge->heap.at, moving = heap[0];
    size_t at = 0, child;

    moving.time = time;
    if (time == KP_FOREVER)
        moving = heap[--merge->heap.count];
    while ((child = earlier_child(merge, at)) < merge->heap.count &&
           is_before(&heap[child], &moving)) {
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = moving;
}

void kp_merge_release(struct kp_merge *merge)
{
    kp_vec_release(&merge->heap);
    merge->added = 0;
}
