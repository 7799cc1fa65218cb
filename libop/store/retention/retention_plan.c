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

static void survey_release(struct survey *survey)
{
    free(survey->sizes.at);
}

static struct segment_size *size_at(const struct survey *survey, uint64_t number)
{
    const struct kp_session_segment *segment = kp_manifest_segment(survey->manifest, number);

    return &survey->sizes.at[segment ? segment - survey->manifest->segments.at : 0];
}

static void add_bytes(struct survey *survey, uint64_t segment, enum kp_stack_kind kind,
                      uint64_t bytes)
{
    struct segment_size *size = size_at(survey, segment);

    size->stacks += bytes;
    size->kinds[kind] += bytes;
    survey->sum.stacks += bytes;
    survey->sum.kinds[kind] += bytes;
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

        add_bytes(survey, entry->last_segment, KP_STACK_SAMPLES, ENTRY_SIZE);
        KP_EACH(file, &entry->files)
            add_bytes(survey, file->first, kind, file->length);
    }
    KP_EACH(segment, &survey->manifest->segments)
        add_bytes(survey, segment->first, KP_STACK_SAMPLES, segment->rollup.length);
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
    uint64_t images = survey->images > survey->threshold / 4 ? survey->state->new_images : 0;

    return !has_flag(survey, last, KP_SEGMENT_CLOSED) &&
           (bytes_of(survey, last) >= survey->target || images > survey->state->limit / 20);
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
           segments[neighbour].flags == (KP_SEGMENT_CLOSED | KP_SEGMENT_MERGED) &&
           bytes_of(survey, neighbour) < survey->target / 2 &&
           !has_expiry_between(survey->manifest, KP_MIN(position, neighbour));
}

/* A small merged neighbour is taken in, which keeps the number of files down. */
static struct kp_retention_plan merge(const struct survey *survey, size_t position)
{
    if (survey->state->failures >= TRIES_TO_MERGE)
        return (struct kp_retention_plan){KP_RETAIN_SKIP_MERGE, position};
    bool alone = survey->state->failures;

    return (struct kp_retention_plan){
        KP_RETAIN_MERGE, position - (!alone && may_join(survey, position, position - 1)),
        position + (!alone && may_join(survey, position, position + 1))};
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

static struct kp_retention_plan drop_other_kind(const struct survey *survey)
{
    enum kp_stack_kind largest = KP_STACK_WAITS;

    if (survey->sum.stacks - survey->sum.kinds[KP_STACK_SAMPLES] <= survey->threshold / 2)
        return (struct kp_retention_plan){KP_RETAIN_ALL};
    for (enum kp_stack_kind kind = largest; kind < KP_STACK_KINDS; kind++)
        if (survey->sum.kinds[kind] > survey->sum.kinds[largest])
            largest = kind;
    size_t oldest = 0;

    while (!survey->sizes.at[oldest].kinds[largest])
        oldest++;
    return (struct kp_retention_plan){
        has_flag(survey, oldest, KP_SEGMENT_CLOSED) ? KP_RETAIN_DROP_KIND : KP_RETAIN_CLOSE, oldest,
        .kind = largest};
}

/*
 * A segment that was written under a larger limit, or by format 1, may be most of the session. At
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
        return (struct kp_retention_plan){KP_RETAIN_CLOSE};
    if (bytes_of(survey, 0) > 2 * survey->target && fraction < 1 &&
        !has_flag(survey, 0, KP_SEGMENT_STUCK))
        return (struct kp_retention_plan){KP_RETAIN_TRIM, .fraction = fraction};
    return (struct kp_retention_plan){survey->sizes.count > 1 ? KP_RETAIN_DROP : KP_RETAIN_ALL};
}

static struct kp_retention_plan shrink(const struct survey *survey)
{
    uint64_t journal_share = survey->state->limit / 10,
             journal_excess = survey->sum.journal - KP_MIN(survey->sum.journal, journal_share),
             size = survey->sum.stacks + survey->images + journal_excess;
    size_t position =
        journal_excess && !is_far_over(survey) ? find_largest_journal(survey) : SIZE_MAX;

    if (survey->state->calls_size > kp_calls_share(survey->state->limit))
        return (struct kp_retention_plan){KP_RETAIN_DROP_CALLS};
    if (position == SIZE_MAX && size > survey->threshold)
        position = find_segment_to_merge(survey);
    if (position != SIZE_MAX)
        return merge(survey, position);
    if (size <= survey->threshold)
        return (struct kp_retention_plan){KP_RETAIN_ALL};
    struct kp_retention_plan plan = drop_other_kind(survey);

    return plan.action ? plan : drop_oldest(survey, size - survey->threshold);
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
            return (struct kp_retention_plan){KP_RETAIN_ROLL_UP, i};
    return (struct kp_retention_plan){KP_RETAIN_ALL};
}

struct kp_retention_plan kp_retention_plan(const struct kp_retention_state *state,
                                           const struct kp_manifest *manifest)
{
    KP_CLEANUP(survey_release) struct survey survey = {state, manifest};

    if (!manifest->segments.count)
        return (struct kp_retention_plan){KP_RETAIN_ALL};
    measure(&survey);
    if (is_time_to_close(&survey))
        return (struct kp_retention_plan){KP_RETAIN_CLOSE};
    if (manifest->entries.count > KP_MANIFEST_RECORD_LIMIT / 4 && manifest->segments.count > 1)
        return (struct kp_retention_plan){KP_RETAIN_DROP};
    struct kp_retention_plan plan = total_size(&survey) > survey.threshold
                                        ? shrink(&survey)
                                        : (struct kp_retention_plan){KP_RETAIN_ALL};

    return plan.action ? plan : roll_up(&survey);
}
