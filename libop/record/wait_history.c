#include "record/wait_history.h"

#include "record/wait_reasons.h"

enum {
    RING = 1 << 14,
    MOST_CHAINS = 2048,
    /* Through other tasks' waits, for one wait. What is left then goes to its holder or waker. */
    MOST_STEPS = RING
};

static size_t used_size(const struct kp_kept_chain *chain)
{
    return offsetof(struct kp_kept_chain, frames) + (size_t)chain->depth * sizeof *chain->frames;
}

static uint64_t chain_hash(const struct kp_kept_chain *chain)
{
    uint64_t hash = chain->work;

    for (size_t i = 0; i < chain->depth; i++)
        hash = kp_hash_mix(hash, chain->frames[i]);
    return hash;
}

static bool chain_same(const struct kp_kept_chain *a, const struct kp_kept_chain *b)
{
    return memcmp(a, b, used_size(a)) == 0;
}

KP_DEFINE_MAP_FUNCTIONS(kp_kept_chains, struct kp_kept_chain, chain_hash, chain_same)

struct kp_kept_chain kp_chain_keep(const struct kp_call_chain *chain, const uint8_t *code_before,
                                   uint64_t work)
{
    struct kp_kept_chain kept = {.depth = KP_MIN(chain->kernel_depth, (size_t)KP_KEPT_DEPTH),
                                 .work = work,
                                 .skips_scheduler = code_before != NULL};

    for (size_t i = 0; i < kept.depth; i++)
        kept.frames[i] = chain->kernel[i];
    if (chain->call && chain->call->address)
        kept.call = *chain->call;
    if (code_before)
        memcpy(kept.code_before, code_before, sizeof kept.code_before);
    return kept;
}

static struct kp_call_chain chain_of(const struct kp_kept_chain *kept)
{
    return (struct kp_call_chain){
        .kernel = kept->frames, .kernel_depth = (size_t)kept->depth, .call = &kept->call};
}

void kp_wait_record_use_kept(struct kp_wait_record *record, const struct kp_kept_chain *chain,
                             const struct kp_kept_chain *waker)
{
    record->chain = chain_of(chain);
    record->code_before = chain->skips_scheduler ? chain->code_before : NULL;
    record->work = chain->work;
    if (!waker)
        return;
    record->waker = chain_of(waker);
    record->woken_by.work = waker->work;
}

struct kp_wait_record kp_wait_history_recall(const struct kp_wait_history *history,
                                             const struct kp_past_wait *wait)
{
    const struct kp_kept_chain *chains = history->chains.at;
    struct kp_wait_record record = {
        .origin.time = wait->woken_at,
        .woken_at = wait->woken_at,
        .state = wait->traits.reason == KP_WAIT_PREEMPTED ? KP_TASK_PREEMPTED : KP_TASK_ASLEEP};

    kp_wait_record_use_kept(&record, &chains[wait->chain],
                            wait->waker_chain == KP_NONE ? NULL : &chains[wait->waker_chain]);
    return record;
}

static struct kp_past_wait *find(const struct kp_wait_history *history, uint64_t number)
{
    if (number <= history->forgotten || number + RING <= history->count)
        return NULL;
    return &history->ring[number % RING];
}

const struct kp_past_wait *kp_wait_history_find(const struct kp_wait_history *history,
                                                uint64_t number)
{
    return find(history, number);
}

/* A part of a wait. Where only one moment of it is known, that stands for `stands_for`. */
struct stretch {
    uint64_t from, until, stands_for;
};

static struct stretch between(struct stretch whole, uint64_t from, uint64_t until)
{
    whole.from = KP_MAX(whole.from, from);
    whole.until = KP_MAX(KP_MIN(whole.until, until), whole.from);
    return whole;
}

static struct stretch moment(uint64_t time, uint64_t stands_for)
{
    return (struct stretch){.from = time, .until = time + 1, .stands_for = stands_for};
}

static bool is_empty(struct stretch part)
{
    return part.from == part.until;
}

static bool is_same_cause(const struct kp_wait_cause *a, const struct kp_wait_cause *b)
{
    if (a->woken->waker_chain != b->woken->waker_chain || a->link_count != b->link_count)
        return false;
    for (size_t i = 0; i < a->link_count; i++)
        if (a->links[i]->chain != b->links[i]->chain ||
            a->links[i]->traits.reason != b->links[i]->traits.reason)
            return false;
    return true;
}

static void charge(struct kp_wait_history *history, struct kp_wait_cause cause, struct stretch part)
{
    if (is_empty(part))
        return;
    cause.time = part.stands_for ? part.stands_for : part.until - part.from;
    KP_EACH(known, &history->causes) {
        if (is_same_cause(known, &cause)) {
            known->time += cause.time;
            return;
        }
    }
    kp_vec_push(&history->causes, cause);
}

/* What a wait of the waker covers of `part`. A short one stands for the time around its tick. */
static struct stretch covered_by(const struct kp_past_wait *wait, struct stretch part)
{
    struct stretch covered = between(part, wait->began, wait->woken_at);

    if (is_empty(covered) || part.stands_for || !wait->stands_for)
        return covered;
    if (wait->sampled_at >= wait->woken_at)
        return between(part, 0, 0);
    return between(part, wait->sampled_at - wait->stands_for / 2,
                   wait->sampled_at + wait->stands_for / 2);
}

/* Whatever keeps a lock's holder or a flushed worker holds the waiter up. Of others less is sure.
 */
static bool answers_for_all(const struct kp_past_wait *wait)
{
    return kp_wait_is_for_lock(wait->traits.reason) || kp_wait_is_flush(wait->traits.reason);
}

/* What a task did before it last waited for work was not done for this waiter. */
static bool is_before_request(const struct kp_past_wait *wait, const struct kp_past_wait *own)
{
    return own->traits.reason == KP_WAIT_FOR_WORK && !own->traits.is_nap &&
           !kp_wait_is_for_lock(wait->traits.reason);
}

static void share_out(struct kp_wait_history *history, const struct kp_past_wait *wait,
                      struct kp_wait_cause cause, struct stretch part);

/* NOLINTBEGIN(misc-no-recursion): a cause has at most KP_MOST_LINKS links. */
static void add_link(struct kp_wait_history *history, struct kp_past_wait *link,
                     struct kp_wait_cause cause, struct stretch part)
{
    cause.links[cause.link_count++] = link;
    if (link->stands_for && !part.stands_for)
        part = moment(link->sampled_at, part.until - part.from);
    share_out(history, link, cause, part);
}

/* Shares a part of `wait` between the task that it was for, and that task's own waits. */
static void follow(struct kp_wait_history *history, const struct kp_past_wait *wait, uint32_t tid,
                   struct kp_wait_cause cause, struct stretch part)
{
    bool goes_on = tid && cause.link_count < KP_MOST_LINKS &&
                   (answers_for_all(wait) || wait->traits.was_served);
    struct kp_past_wait *own =
        goes_on ? find(history, history->by_task[tid % KP_WAIT_LISTS]) : NULL;

    for (; own && history->steps_left && !is_empty(part);
         own = find(history, own->before_in_task)) {
        history->steps_left--;
        if (own->tid != tid || own->began >= part.until)
            continue;
        if (own->woken_at <= part.from || is_before_request(wait, own))
            break;
        struct stretch covered = covered_by(own, part);

        if (is_empty(covered) || (!answers_for_all(wait) && !own->traits.in_module))
            continue;
        own->needed_from = KP_MIN(own->needed_from, wait->began);
        charge(history, cause, between(part, covered.until, KP_FOREVER));
        add_link(history, own, cause, covered);
        part.until = covered.from;
    }
    charge(history, cause, part);
}

/* Gives a part of `wait` to the task that woke `woken`. */
static void give_to_waker(struct kp_wait_history *history, const struct kp_past_wait *wait,
                          const struct kp_past_wait *woken, struct kp_wait_cause cause,
                          struct stretch part)
{
    if (!cause.link_count)
        cause.woken = woken;
    follow(history, wait, woken->traits.waker, cause, part);
}

/* Between two wake-ups for a lock, the task that made the second has held it. */
static void share_out(struct kp_wait_history *history, const struct kp_past_wait *wait,
                      struct kp_wait_cause cause, struct stretch part)
{
    const struct kp_past_wait *later = wait;

    for (const struct kp_past_wait *earlier = find(history, wait->before_at_lock); earlier;
         earlier = find(history, earlier->before_at_lock)) {
        if (earlier->lock != wait->lock || earlier->woken_at > later->woken_at)
            continue;
        if (earlier->woken_at <= part.from)
            break;
        give_to_waker(history, wait, later, cause, between(part, earlier->woken_at, KP_FOREVER));
        part = between(part, 0, earlier->woken_at);
        later = earlier;
    }
    give_to_waker(history, wait, later, cause, part);
}
/* NOLINTEND(misc-no-recursion) */

static uint32_t add_chain(struct kp_wait_history *history, const struct kp_call_chain *chain,
                          const uint8_t *code_before, uint64_t work)
{
    struct kp_kept_chain kept = kp_chain_keep(chain, code_before, work);

    return kp_kept_chains_add(&history->chains, &kept);
}

static void note_hand_over(struct kp_wait_history *history, struct kp_past_wait *wait,
                           const struct kp_wait_record *record)
{
    uint64_t *latest = &history->by_lock[kp_hash_mix(0, record->lock) % KP_WAIT_LISTS];

    wait->waker_chain = add_chain(history, &record->waker, NULL, record->woken_by.work);
    if (!record->lock)
        return;
    wait->lock = record->lock;
    wait->before_at_lock = *latest;
    *latest = history->count;
}

static struct kp_past_wait *remember(struct kp_wait_history *history,
                                     const struct kp_wait_record *record,
                                     struct kp_wait_traits traits)
{
    uint64_t *latest = &history->by_task[record->origin.tid % KP_WAIT_LISTS];
    struct kp_past_wait *wait = &history->ring[++history->count % RING];

    *wait = (struct kp_past_wait){
        .began = record->began,
        .woken_at = traits.reason == KP_WAIT_PREEMPTED ? record->origin.time : record->woken_at,
        .sampled_at = record->sampled_at,
        .stands_for = record->stands_for,
        .needed_from = KP_FOREVER,
        .before_in_task = *latest,
        .tid = record->origin.tid,
        .chain = add_chain(history, &record->chain, record->code_before, record->work),
        .waker_chain = KP_NONE,
        .traits = traits};
    *latest = history->count;
    if (kp_wait_is_for_lock(traits.reason) && record->waker.kernel_depth)
        note_hand_over(history, wait, record);
    return wait;
}

uint64_t kp_wait_history_add(struct kp_wait_history *history, const struct kp_wait_record *record,
                             struct kp_wait_traits traits)
{
    if (!history->ring)
        history->ring = KP_NEW_ARRAY(struct kp_past_wait, RING);
    if (history->chains.count >= MOST_CHAINS) {
        kp_kept_chains_release(&history->chains);
        history->forgotten = history->count;
    }
    const struct kp_past_wait *wait = remember(history, record, traits);
    struct stretch whole = {.from = record->began, .until = record->woken_at};

    if (record->stands_for)
        whole = between(moment(record->sampled_at, record->stands_for), 0, record->woken_at);
    history->causes.count = 0;
    history->steps_left = MOST_STEPS;
    share_out(history, wait, (struct kp_wait_cause){0}, whole);
    if (!history->causes.count)
        kp_vec_push(&history->causes, (struct kp_wait_cause){.woken = wait});
    return history->count;
}

void kp_wait_history_release(struct kp_wait_history *history)
{
    free(history->ring);
    kp_vec_release(&history->causes);
    kp_kept_chains_release(&history->chains);
}
