#include "base/merge.h"
#include "unit/unit.h"

enum {
    STREAMS = 37,
    MOST_RECORDS = 50
};

struct stream {
    uint64_t times[MOST_RECORDS + 1]; /* they end with KP_FOREVER */
    size_t next;
};

/* Some are empty, and many times are equal. Returns the number of records. */
static size_t fill(struct kp_merge *merge, struct stream *streams)
{
    uint64_t seed = 1;
    size_t total = 0;

    for (struct stream *stream = streams; stream < streams + STREAMS; stream++) {
        size_t count = (size_t)random_below(&seed, 4) * MOST_RECORDS / 3;
        uint64_t time = 0;

        for (size_t i = 0; i < count; i++)
            stream->times[i] = time += random_below(&seed, 20);
        stream->times[count] = KP_FOREVER;
        kp_merge_add(merge, stream, stream->times[0]);
        total += count;
    }
    return total;
}

static struct stream *search_earliest(struct stream *streams)
{
    struct stream *earliest = streams;

    for (struct stream *stream = streams; stream < streams + STREAMS; stream++)
        if (stream->times[stream->next] < earliest->times[earliest->next])
            earliest = stream;
    return earliest;
}

TEST(records_come_by_time_and_then_by_stream_and_later_ones_wait)
{
    struct kp_merge merge KP_CLEANUP(kp_merge_release) = {0};
    struct stream streams[STREAMS] = {0}, *stream;
    size_t left = fill(&merge, streams);

    for (uint64_t until = 0; until <= 20UL * MOST_RECORDS; until += 100) {
        for (; (stream = kp_merge_first(&merge, until)); left--) {
            assert_ptr_equal(stream, search_earliest(streams));
            assert_true(stream->times[stream->next] <= until);
            kp_merge_advance(&merge, stream->times[++stream->next]);
        }
        assert_true(kp_merge_time(&merge) > until);
    }
    assert_int_equal(left, 0);
    assert_null(kp_merge_first(&merge, KP_FOREVER));
}

TEST(taking_a_whole_turn_at_once_keeps_that_order)
{
    struct kp_merge merge KP_CLEANUP(kp_merge_release) = {0};
    struct stream streams[STREAMS] = {0}, *stream;
    size_t left = fill(&merge, streams);

    while ((stream = kp_merge_first(&merge, KP_FOREVER))) {
        uint64_t end = KP_MIN(kp_merge_turn_end(&merge), KP_FOREVER - 1);

        assert_true(stream->times[stream->next] <= end);
        for (; stream->times[stream->next] <= end; stream->next++, left--)
            assert_ptr_equal(stream, search_earliest(streams));
        kp_merge_advance(&merge, stream->times[stream->next]);
    }
    assert_int_equal(left, 0);
}

RUN_TESTS(cmocka_unit_test(records_come_by_time_and_then_by_stream_and_later_ones_wait),
          cmocka_unit_test(taking_a_whole_turn_at_once_keeps_that_order))
