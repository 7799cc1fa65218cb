#include "base/numbers.h"
#include "base/unicode.h"
#include "unit/unit.h"

static uint64_t moment(const char *text)
{
    const uint64_t now = 1800000000 * KP_SECOND; /* 2027-01-15 08:00 UTC */
    KP_AUTO_VEC kp_moments moments = {0};

    if (!kp_parse_moment(text, now, now, &moments))
        return 0;
    assert_int_equal(moments.count, 1);
    return moments.at[0] / KP_SECOND;
}

TEST(moments_sizes_and_durations_are_read)
{
    uint64_t value;

    setenv("TZ", "UTC", 1);
    assert_int_equal(moment("10m ago"), 1800000000 - 600);
    assert_int_equal(moment("07:59:30"), 1800000000 - 30);
    assert_int_equal(moment("09:00"), 1800000000 + 3600);
    assert_int_equal(moment("2027-01-15T09:00+01:00"), 1800000000);
    assert_int_equal(moment("2028-02-29"), 1835395200);
    assert_false(moment("2026-02-30") || moment("2027-02-29 10:00") || moment("2026-04-31T10:00Z"));
    assert_true(kp_parse_size("1.5 GiB", &value) && value == 3U << 29);
    assert_true(kp_parse_duration("1h30m", &value) && value == 5400 * KP_SECOND);
    assert_false(kp_parse_size("-1", &value) || kp_parse_duration("5 parsecs", &value) ||
                 kp_parse_number("18446744073709551616", &value));
}

TEST(any_bytes_become_inert_text)
{
    KP_AUTO_FREE char *text = kp_printable("caf\xe9 \x1b[2J\xc3\xa9\n");

    assert_string_equal(text, "caf\xc3\xa9 \\x1b[2J\xc3\xa9\\x0a");
}

TEST(width_is_counted_in_columns)
{
    assert_int_equal(kp_text_width("dpNic"), 5);
    assert_int_equal(kp_text_width("\u7db2\u5361"), 4);
    assert_int_equal(kp_text_width("cafe\u0301"), 4);
}

RUN_TESTS(cmocka_unit_test(moments_sizes_and_durations_are_read),
          cmocka_unit_test(any_bytes_become_inert_text),
          cmocka_unit_test(width_is_counted_in_columns))
