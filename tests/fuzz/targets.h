/* One target for each parser of outside bytes. libFuzzer and the seeded unit test share them. */
#ifndef KP_TESTS_FUZZ_TARGETS_H
#define KP_TESTS_FUZZ_TARGETS_H

#include "base/bytes.h"

struct fuzz_target {
    const char *name;
    /* Returns whether the input was accepted. It has a terminator, and may be changed. */
    bool (*parse)(struct kp_buf *input);
    /* A sound input: this text, or else what `make_seed` appends. */
    const char *seed;
    void (*make_seed)(struct kp_buf *input);
};

/* Ends with a zeroed entry. */
extern const struct fuzz_target fuzz_targets[];

void fuzz_seed(const struct fuzz_target *target, struct kp_buf *input);
bool fuzz_parse(const struct fuzz_target *target, const uint8_t *bytes, size_t size);

#endif
