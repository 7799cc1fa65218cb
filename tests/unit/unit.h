/* What the unit tests share. */
#ifndef KP_TESTS_UNIT_H
#define KP_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/index.h"
#include "store/archive/bundle.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }

static inline void assert_ok(struct kp_error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

static inline void assert_refused(struct kp_error *error, const char *part)
{
    if (!error || !strstr(error->message, part))
        fail_msg("wanted an error with '%s', got '%s'", part, error ? error->message : "success");
    kp_error_destroy(error);
}

/* Seeded, so that a failure repeats. */
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    *seed = kp_hash_mix(*seed, 0x2545f4914f6cdd1d);
    return (*seed >> 8) % limit;
}

#endif
