#include "store/retention/retention_plan.h"

#include "base/clock.h"
#include "store/retention/rollup_writer.h"

#define SMALL_SEGMENT (UINT64_C(8) << 20)
enum {
    ENTRY_SIZE = 64,
    FLOOD_BYTES = 1 << 20, /* of stacks, in a second */
    TRIES_TO_MERGE = 2,
    TRIES_TO_TRIM = 4
};

struct segment_size {
    uint64_t stacks, journal;
    uint64_t kinds[KP_STACK_KINDS];
};

struct survey {
    const struct kp_retention_state *state;
    const struct kp_manifest *manifest;
    KP_VEC(struct segment_size) sizes; /* by segment; there is at least one */
    struct segment_size sum;
    uint64_t images;    /* as they are counted, and the manifest */
    uint64_t threshold; /* for stacks and images */
    uint64_t target;    /* the size at which a segment is closed */
};

static struct kp_retention_plan just(enum kp_retention_action action)
{
    return (struct kp_retention_plan){.action = action};
}

static void survey_release(struct survey *survey)
{
    free(survey->sizes.at);
}

static struct segment_size *size_at(const struct survey *survey, uint64_t number)
{
    const struct kp_session_segment *segment = kp_manifest_segment(survey->manifest, number);

    if (!segment)
        return &survey->sizes.at[0];
    return &survey->sizes.at[segment - survey->manifest->segments.at];
}

static void add_bytes(struct survey *survey, uint64_t segment, uint64_t bytes)
{
    size_at(survey, segment)->stacks += bytes;
    survey->sum.stacks += bytes;
}

static void add_file(struct survey *survey, enum kp_stack_kind kind,
                     const struct kp_stored_file *file)
{
    add_bytes(survey, file->first, file->length);
    size_at(survey, file->first)->kinds[kind] += file->length;
    survey->sum.kinds[kind] += file->length;
}

/* The manifest and its copy, less what is counted with each entry's last segment. */
static uint64_t manifest_overhead(const struct kp_manifest *manifest)
{
    uint64_t both = 2 * manifest->saved_size;

    return both - KP_MIN(both, (uint64_t)manifest->entries.count * ENTRY_SIZE);
}

static void measure(struct survey *survey)
{
    const struct kp_retention_state *state = survey->state;

    while (survey->sizes.count < survey->manifest->segments.count)
        kp_vec_add(&survey->sizes);
    KP_EACH(entry, &survey->manifest->entries) {
        enum kp_stack_kind kind = kp_stack_kind_of(&entry->image);

        add_bytes(survey, entry->last_segment, ENTRY_SIZE);
        KP_EACH(file, &entry->files)
            add_file(survey, kind, file);
    }
    KP_EACH(segment, &survey->manifest->segments)
        add_bytes(survey, segment->first, segment->rollup.length);
    KP_EACH(file, &survey->manifest->journal) {
        size_at(survey, file->first)->journal += file->length;
        survey->sum.journal += file->length;
    }
    /*
     * Dropping samples frees nothing of a binary that is in use, nor of the runs that the manifest
     * describes, so those cannot crowd all out.
     */
    survey->images =
        KP_MIN(state->images.in_use + manifest_overhead(survey->manifest), state->limit / 5 * 3) +
        state->images.others;
    survey->threshold = state->limit - state->limit / 5;
    /* Segments grow with the session, so there are few of them and each is a small part of it. */
    survey->target = KP_MIN(state->limit / 20, KP_MAX(SMALL_SEGMENT, survey->sum.stacks / 16));
}

static uint64_t bytes_of(const struct survey *survey, size_t position)
{
    return survey->sizes.at[position].stacks + survey->sizes.at[position].journal;
}

static bool has_flag(const struct survey *survey, size_t position, uint64_t flag)
{
    return survey->manifest->segments.at[position].flags & flag;
}

/* Binaries go with the last segment that needs them, so many new ones also close a segment. */
static bool is_time_to_close(const struct survey *survey)
{
    size_t last = survey->sizes.count - 1;

    if (has_flag(survey, last, KP_SEGMENT_CLOSED))
        return false;
    if (bytes_of(survey, last) >= survey->target)
        return true;
    return survey->images > survey->threshold / 4 &&
           survey->state->new_images > survey->state->limit / 20;
}

/* A minute that began before such a time would hide what the later segment still has. */
static bool has_expiry_between(const struct kp_manifest *manifest, size_t earlier)
{
    const struct kp_session_segment *pair = &manifest->segments.at[earlier];

    for (size_t kind = 0; kind < KP_STACK_KINDS; kind++)
        if (manifest->losses[kind].expired_before > pair[0].span.start &&
            manifest->losses[kind].expired_before < pair[1].span.end)
            return true;
    return false;
}

static bool may_join(const struct survey *survey, size_t position, size_t neighbour)
{
    const struct kp_session_segment *segments = survey->manifest->segments.at;

    return neighbour < survey->sizes.count &&
           segments[neighbour].timebase == segments[position].timebase &&
           has_flag(survey, neighbour, KP_SEGMENT_CLOSED) &&
           has_flag(survey, neighbour, KP_SEGMENT_MERGED) &&
           !has_flag(survey, neighbour, KP_SEGMENT_STUCK) &&
           bytes_of(survey, neighbour) < survey->target / 2 &&
           !has_expiry_between(survey->manifest, KP_MIN(position, neighbour));
}

/* A small merged neighbour is taken in, which keeps the number of files down. */
static struct kp_retention_plan merge(const struct survey *survey, size_t position)
{
    if (survey->state->failures >= TRIES_TO_MERGE)
        return (struct kp_retention_plan){.action = KP_RETAIN_SKIP_MERGE, .first = position};
    struct kp_retention_plan plan = {
        .action = KP_RETAIN_MERGE, .first = position, .last = position};

    if (survey->state->failures)
        return plan;
    if (may_join(survey, position, position - 1))
        plan.first--;
    if (may_join(survey, position, position + 1))
        plan.last++;
    return plan;
}

static bool can_be_merged(const struct survey *survey, size_t position)
{
    return has_flag(survey, position, KP_SEGMENT_CLOSED) &&
           !has_flag(survey, position, KP_SEGMENT_MERGED);
}

static size_t find_largest_journal(const struct survey *survey)
{
    size_t found = SIZE_MAX;

    for (size_t i = 0; i < survey->sizes.count; i++)
        if (can_be_merged(survey, i) &&
            (found == SIZE_MAX || survey->sizes.at[i].journal > survey->sizes.at[found].journal))
            found = i;
    return found;
}

static bool is_far_over(const struct survey *survey)
{
    return survey->sum.stacks + survey->images > survey->threshold + survey->threshold / 4;
}

/*
 * The newest half keeps its seconds, and otherwise the oldest is merged first. Far over the limit,
 * as after lowering it, the newest is: what then has no room is dropped without having been read.
 */
static size_t find_segment_to_merge(const struct survey *survey)
{
    bool far_over = is_far_over(survey);
    uint64_t newer = 0;
    size_t found = SIZE_MAX;

    for (size_t i = survey->sizes.count; i--;) {
        if (far_over && (found != SIZE_MAX || survey->images + newer > survey->threshold))
            break;
        newer += survey->sizes.at[i].stacks;
        if (can_be_merged(survey, i) &&
            newer > (survey->threshold - KP_MIN(survey->threshold, survey->images)) / 2)
            found = i;
    }
    return found;
}

/* Once the kinds that give way have over half of the room, the largest loses its oldest segment. */
static struct kp_retention_plan drop_largest_kind(const struct survey *survey)
{
    struct kp_retention_plan plan = {.action = KP_RETAIN_DROP_KIND};
    uint64_t together = 0, largest = 0;

    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++) {
        if (!kp_kinds[kind].gives_way)
            continue;
        together += survey->sum.kinds[kind];
        if (survey->sum.kinds[kind] > largest) {
            largest = survey->sum.kinds[kind];
            plan.kind = kind;
        }
    }
    if (together <= survey->threshold / 2)
        return just(KP_RETAIN_ALL);
    while (!survey->sizes.at[plan.first].kinds[plan.kind])
        plan.first++;
    if (!has_flag(survey, plan.first, KP_SEGMENT_CLOSED))
        return just(KP_RETAIN_CLOSE);
    return plan;
}

/*
 * A segment that was written under a larger limit may be most of the session. At
 * least a quarter is cut off, so that what is copied stays in proportion to what is dropped. If the
 * disk has no room for the copy, each try cuts more.
 */
static struct kp_retention_plan drop_oldest(const struct survey *survey, uint64_t excess)
{
    double bytes = (double)bytes_of(survey, 0),
           all = (double)(survey->sum.stacks + survey->sum.journal),
           with_images = bytes * (1 + (double)survey->state->images.others / (all + 1)),
           fraction = KP_MAX((double)excess / (with_images + 1),
                             (survey->state->failures + 1.0) / TRIES_TO_TRIM);

    if (!has_flag(survey, 0, KP_SEGMENT_CLOSED))
        return just(KP_RETAIN_CLOSE);
    if (bytes_of(survey, 0) > 2 * survey->target && fraction < 1 &&
        !has_flag(survey, 0, KP_SEGMENT_STUCK))
        return (struct kp_retention_plan){.action = KP_RETAIN_TRIM, .fraction = fraction};
    return just(survey->sizes.count > 1 ? KP_RETAIN_DROP : KP_RETAIN_ALL);
}

static struct kp_retention_plan shrink(const struct survey *survey)
{
    uint64_t journal_share = survey->state->limit / 10,
             journal_excess = survey->sum.journal - KP_MIN(survey->sum.journal, journal_share),
             size = survey->sum.stacks + survey->images + journal_excess;
    size_t position = SIZE_MAX;

    if (survey->state->calls_size > kp_calls_share(survey->state->limit))
        return just(KP_RETAIN_DROP_CALLS);
    if (journal_excess && !is_far_over(survey))
        position = find_largest_journal(survey);
    if (position == SIZE_MAX && size > survey->threshold)
        position = find_segment_to_merge(survey);
    if (position != SIZE_MAX)
        return merge(survey, position);
    if (size <= survey->threshold)
        return just(KP_RETAIN_ALL);
    struct kp_retention_plan plan = drop_largest_kind(survey);

    if (plan.action != KP_RETAIN_ALL)
        return plan;
    return drop_oldest(survey, size - survey->threshold);
}

static uint64_t total_size(const struct survey *survey)
{
    return survey->sum.stacks + survey->sum.journal + survey->images + survey->state->calls_size;
}

/*
 * Stacks that come this fast have little time to be summed over. Summing them
 * would cost half as much again as recording them, on the machine that can least spare it.
 */
static bool is_flood(const struct survey *survey, size_t position)
{
    struct kp_slice span = survey->manifest->segments.at[position].span;
    uint64_t bytes = survey->sizes.at[position].stacks;

    return bytes > FLOOD_BYTES * KP_MAX((span.end - span.start) / KP_SECOND, 1U);
}

/* The newest comes first, as the oldest may soon be dropped. */
static struct kp_retention_plan roll_up(const struct survey *survey)
{
    uint64_t room = survey->state->limit - KP_MIN(survey->state->limit, total_size(survey));

    for (size_t i = survey->sizes.count; i--;)
        if (has_flag(survey, i, KP_SEGMENT_CLOSED) &&
            !survey->manifest->segments.at[i].rollup.generation &&
            survey->sizes.at[i].stacks >= survey->state->least_rolled_up && !is_flood(survey, i) &&
            kp_rollup_largest_size(survey->sizes.at[i].stacks) <= room)
            return (struct kp_retention_plan){.action = KP_RETAIN_ROLL_UP, .first = i};
    return just(KP_RETAIN_ALL);
}

struct kp_retention_plan kp_retention_plan(const struct kp_retention_state *state,
                                           const struct kp_manifest *manifest)
{
    KP_CLEANUP(survey_release) struct survey survey = {.state = state, .manifest = manifest};

    if (!manifest->segments.count)
        return just(KP_RETAIN_ALL);
    measure(&survey);
    if (is_time_to_close(&survey))
        return just(KP_RETAIN_CLOSE);
    if (manifest->entries.count > KP_MANIFEST_RECORD_LIMIT / 4 && manifest->segments.count > 1)
        return just(KP_RETAIN_DROP);
    if (total_size(&survey) > survey.threshold) {
        struct kp_retention_plan plan = shrink(&survey);

        if (plan.action != KP_RETAIN_ALL)
            return plan;
    }
    return roll_up(&survey);
}
