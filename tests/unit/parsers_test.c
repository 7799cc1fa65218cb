/* Seeded mutations of a sound input for each fuzz target. The targets check their own results. */
#include "fuzz/targets.h"
#include "unit/unit.h"

enum {
    ROUNDS = 4000
};

static void mutate(struct kp_buf *input, uint64_t *seed)
{
    size_t at = random_below(seed, input->size), from = random_below(seed, input->size);

    switch (random_below(seed, 4)) {
    case 0:
        input->data[at] = (uint8_t)random_below(seed, 256);
        break;
    case 1:
        input->data[at] ^= (uint8_t)(1U << random_below(seed, 8));
        break;
    case 2:
        memmove(input->data + at, input->data + from, input->size - KP_MAX(at, from));
        break;
    default:
        input->size = at + 1;
    }
}

TEST(every_parser_takes_its_seed_and_survives_mutations)
{
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        unsigned refused = 0;

        for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
            KP_AUTO_BUF struct kp_buf input = {0};

            fuzz_seed(target, &input);
            for (uint64_t left = round ? 1 + round % 4 : 0; left; left--)
                mutate(&input, &seed);
            refused += !fuzz_parse(target, input.data, input.size);
            if (!round && refused)
                fail_msg("%s refuses its seed", target->name);
        }
        assert_in_range(refused, ROUNDS / 20, ROUNDS - 1);
    }
}

RUN_TESTS(cmocka_unit_test(every_parser_takes_its_seed_and_survives_mutations))
