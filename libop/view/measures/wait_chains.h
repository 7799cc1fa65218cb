/*
 * Reads the chain of a cell of waits (store/format/wait_chain.h) as places, so that the summary can
 * make one finding of it, where it ends:
 *
 *     dp_send: mutex  ->  dp_reset: flush_work  ->  dp_work: sleep
 *     the task that waited                          the end
 */
#ifndef KP_VIEW_MEASURES_WAIT_CHAINS_H
#define KP_VIEW_MEASURES_WAIT_CHAINS_H

#include "profile/query/places.h"
#include "store/format/wait_chain.h"

struct kp_chain_step {
    struct kp_site site; /* the driver's frame, or else the one that says most */
    unsigned reason;
    bool is_drivers;
};

/* It ends with the last wait of the driver's own choosing. With one step it is no chain. */
struct kp_wait_chain {
    struct kp_chain_step steps[1 + KP_MOST_LINKS];
    size_t count;
    bool has_links; /* even if none of them counts */
    uint64_t time;  /* that the first step waited, until it was woken */
};

/* Equal chains are added up. */
typedef KP_VEC(struct kp_wait_chain) kp_wait_chains;

struct kp_wait_chain kp_wait_chain_of(struct kp_symbolizer *symbolizer, const struct kp_cell *cell);
void kp_wait_chains_add(kp_wait_chains *chains, const struct kp_symbolizer *symbolizer,
                        const struct kp_wait_chain *chain);
/* Whether tasks wait at this step for the same reason and at the same line as at that one. */
bool kp_chain_step_same(const struct kp_symbolizer *symbolizer, const struct kp_chain_step *a,
                        const struct kp_chain_step *b);
/* "It held up dp_reset (dp.c:9), which waited in flush_work, and so ...", or NULL for no chain. */
char *kp_wait_chain_text(const struct kp_symbolizer *symbolizer, const struct kp_wait_chain *chain);
/* "waited for a mutex", "slept" */
const char *kp_wait_verb(unsigned reason);

static inline const struct kp_chain_step *kp_wait_chain_end(const struct kp_wait_chain *chain)
{
    return &chain->steps[chain->count - 1];
}

#endif
