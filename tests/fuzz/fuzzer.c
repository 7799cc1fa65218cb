/* libFuzzer's entry points. FUZZ_TARGET names the target, and its seed is written to FUZZ_SEED. */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "fuzz/targets.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct fuzz_target *target;

int LLVMFuzzerInitialize(const int *argc __attribute__((unused)),
                         char ***argv __attribute__((unused)))
{
    const char *name = getenv("FUZZ_TARGET"), *path = getenv("FUZZ_SEED");
    KP_AUTO_BUF struct kp_buf seed = {0};

    for (target = fuzz_targets; target->name && !(name && kp_equal(target->name, name)); target++)
        if (!name)
            puts(target->name);
    if (!target->name)
        exit(name != NULL);
    KP_AUTO_FD int fd = path ? creat(path, 0600) : -1;
    fuzz_seed(target, &seed);
    kp_write_all(fd, seed.data, seed.size);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_parse(target, bytes, size);
    return 0;
}
