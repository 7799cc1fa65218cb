/* The model, its block loader and the queries, with no session on disk; and the statistics. */
#include "unit/unit.h"

#include <math.h>

#include "profile/compare/statistics.h"
#include "profile/load/block_loader.h"
#include "profile/query/totals.h"
#include "profile/select/command_words.h"

/* How many of one sample, by `program` in the binary `hit`, -x keeps. */
static uint64_t kept_by_exclude_dependent(const char *program, const char *hit)
{
    struct kp_selection selection = {
        .options = &(struct kp_selection_options){.exclude_dependent = true}, .session_dir = "."};
    struct kp_image image = {KP_IMAGE_USER, kp_build_id_made_up(1), (char *)hit, ""};
    struct kp_region region = kp_region_make(&image, "");
    struct kp_task task = {1, 1, "task"};
    KP_AUTO(kp_block) block = kp_block_create();
    KP_AUTO(kp_reading) reading = kp_reading_create(&selection, NULL);
    KP_AUTO(kp_profile) profile = kp_profile_create(reading, (struct kp_query){.by = KP_BY(IMAGE)});
    KP_AUTO(kp_block_loader) loader = kp_block_loader_create(profile);
    uint32_t number = kp_image_set_add(&profile->images, &image);

    profile->images.at[number]->selected = true;
    kp_copy_string(task.program, sizeof task.program, program);
    kp_block_add(block, &(struct kp_sample){&(struct kp_frame){&region, 16},
                                            1,
                                            &task,
                                            &(struct kp_event_info){"e"},
                                            {0, 1},
                                            .count = 1,
                                            .weight = 1});
    kp_block_loader_add(loader, block);
    assert_ok(kp_block_loader_finish(loader));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);
    KP_AUTO_TOTALS struct kp_totals totals = {0};

    kp_totals_compute(&totals, symbolizer, KP_BY(IMAGE));
    return totals.whole[0].count;
}

TEST(a_library_that_starts_like_its_program_is_still_dependent)
{
    char name[100] = "";

    assert_int_equal(kept_by_exclude_dependent("lib", "lib"), 1);
    assert_int_equal(kept_by_exclude_dependent("lib", "libc.so.6"), 0);
    assert_int_equal(kept_by_exclude_dependent("ld", "ld-linux-x86-64.so.2"), 0);
    assert_int_equal(kept_by_exclude_dependent("libc.so.6.1", "libc.so.6"), 0);
    memset(name, 'n', sizeof name - 1);
    assert_int_equal(kept_by_exclude_dependent(name, name), 1);
}

/* Each number is a stack, whose frames are its decimal digits with the first innermost. */
static void load_numbers(struct kp_block_loader *loader, const struct kp_image *image,
                         unsigned first, unsigned end)
{
    struct kp_region region = kp_region_make(image, "");
    KP_AUTO(kp_block) block = kp_block_create();

    for (unsigned number = first; number < end; number++) {
        struct kp_frame frames[4];

        for (unsigned i = 0, power = 1000; power; power /= 10)
            frames[i++] = (struct kp_frame){&region, number / power % 10};
        kp_block_add(block, &(struct kp_sample){frames,
                                                4,
                                                &(struct kp_task){1},
                                                &(struct kp_event_info){"e"},
                                                {0, 1},
                                                .count = 1,
                                                .weight = number});
    }
    kp_block_loader_add(loader, block);
}

TEST(large_blocks_share_the_stacks_that_they_have_in_common)
{
    struct kp_selection selection = {.options = &(struct kp_selection_options){.since = NULL}};
    struct kp_image image = {KP_IMAGE_MODULE, kp_build_id_made_up(1), "module", ""};
    KP_AUTO(kp_reading) reading = kp_reading_create(&selection, NULL);
    KP_AUTO(kp_profile) profile = kp_profile_create(reading, (struct kp_query){.by = KP_BY(STACK)});
    KP_AUTO(kp_block_loader) loader = kp_block_loader_create(profile);
    uint32_t position = kp_image_set_add(&profile->images, &image);

    profile->images.at[position]->selected = true;
    load_numbers(loader, &image, 0, 500);
    load_numbers(loader, &image, 0, 4000);
    load_numbers(loader, &image, 2500, 6000);
    assert_int_equal(profile->cells.count, 6000);
    assert_int_equal(profile->nodes.count, 6000 + 1000 + 100 + 10);
    KP_EACH(cell, &profile->cells) {
        uint64_t number = 0;

        for (uint32_t at = cell->node; at != KP_NONE; at = profile->nodes.at[at].parent)
            number = 10 * number + profile->locations.at[profile->nodes.at[at].location].offset;
        assert_int_equal(cell->amount.count,
                         1 + (number < 500 || (number >= 2500 && number < 4000)));
        assert_int_equal(cell->amount.weight, cell->amount.count * number);
    }
}

/* With one degree of freedom t is Cauchy's distribution, and with two it has a closed form too. */
TEST(the_t_test_has_the_known_values)
{
    for (int i = 1; i < 40; i++) {
        double t = i / 2.0;

        assert_true(fabs(kp_t_test(t, 1) / (1 - atan(t) / M_PI_2) - 1) < 1e-5);
        assert_true(fabs(kp_t_test(-t, 2) / (1 - t / sqrt(2 + t * t)) - 1) < 1e-5);
    }
    assert_true(fabs(kp_t_test(1.959964, 1e5) - 0.05) < 1e-3);
}

TEST(work_in_bursts_has_no_outliers)
{
    struct kp_series_stretch stretches[10];
    double costs[10] = {0, 0, 0, 500, 0, 0, 0, 0, 500, 0};

    for (size_t i = 0; i < KP_COUNT(stretches); i++)
        stretches[i] = (struct kp_series_stretch){1, 0};
    struct kp_series series = {stretches, KP_COUNT(stretches), costs, 1, true};
    struct kp_judgement judgement =
        kp_judge_change((struct kp_series[]){series, series}, true, true, 1);

    assert_int_equal(judgement.rates[0].outliers, 0);
    assert_true(judgement.rates[0].value == 100);
    assert_int_equal(judgement.verdict, KP_NOISE);
}

TEST(suggested_words_are_safe_in_a_shell)
{
    KP_AUTO_FREE char *plain = kp_shell_word("dpNic@1a2b"), *odd = kp_shell_word("it's $(x)"),
                      *empty = kp_shell_word("");

    assert_string_equal(plain, "dpNic@1a2b");
    assert_string_equal(odd, "'it'\\''s $(x)'");
    assert_string_equal(empty, "''");
}

RUN_TESTS(cmocka_unit_test(a_library_that_starts_like_its_program_is_still_dependent),
          cmocka_unit_test(large_blocks_share_the_stacks_that_they_have_in_common),
          cmocka_unit_test(the_t_test_has_the_known_values),
          cmocka_unit_test(work_in_bursts_has_no_outliers),
          cmocka_unit_test(suggested_words_are_safe_in_a_shell))
