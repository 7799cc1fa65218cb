#!/usr/bin/env bats
# No user stack names a caller that made no such call. These are sampled on this machine.
load cli

# stacks JOB [OPTION]...: of callers.c, as "main;stage;reader;libc WEIGHT", up to the kernel.
stacks() {
    need_sampling
    reuse_kernel_symbols
    cc -O0 -g -fno-builtin -fno-omit-frame-pointer -Wl,-z,now -o callers "$SOURCE/tests/helpers/callers.c"
    kp record -q --event=cpu-clock:2khz "${@:2}" -- ./callers "$1" 2>/dev/null
    kp export --format=folded "${@:2}" comm:callers 2>/dev/null |
        sed -E 's/;vmlinux`.* / /; s/callers`//g; s/libc\.so[^`]*`(\(no symbols\)|[^; ]*)/libc/g' >stacks
}

# weight PATTERN: of the stacks that match.
weight() {
    grep -E "$1" stacks | awk '{ sum += $NF } END { print sum + 0 }'
}

@test "the caller of a libc function with no frame is recovered" {
    for job in reader copier asker; do
        stacks $job
        holds "$(weight "main;stage;$job;libc ") > 0.7 * $(weight .)"
        # What stage() itself calls in libc is clock(), which is rare.
        holds "$(weight 'stage;libc ') < 0.02 * $(weight .)"
    done
}

# While the machine switches tasks very often, waits are sampled, and their user stacks are cut.
has_whole_wait() {
    stacks sleeper --waits
    cat stacks >>all
    grep -q 'stage;sleeper;libc ' stacks
}

@test "the caller of a libc function that waits is recovered" {
    need_root
    need_sampling
    eventually has_whole_wait
    lacks "$(<all)" 'stage;libc '
}

@test "a stack that ends in code which reuses the frame pointer is cut there" {
    stacks sorter
    holds "$(weight 'compare ') > 50"
    same "$(weight '^\[cut\];(libc;)+compare ')" "$(weight 'compare ')"
}

@test "a caller that cannot be recovered leaves a gap" {
    [[ $(uname -m) == x86_64 ]] || skip "only there is a return address always on the stack"
    stacks distant
    holds "$(weight 'main;stage;\[gap\];roomy ') > 0.7 * $(weight .)"
    same "$(weight 'stage;roomy ')" 0
    lacks "$(<stacks)" '[top]'
    rm callers
    lacks "$(kp export --format=folded comm:callers 2>/dev/null)" 'symbols);callers`' '[top]'
}

@test "a static program has no caller beyond the code that starts it" {
    need_sampling
    reuse_kernel_symbols
    cc -O0 -static -x c -o still - <<<'int main(void) { for (volatile long i = 0; i < 100000000; i++) {} }'
    kp record -q -- ./still 2>/dev/null
    kp export --format=folded comm:still 2>/dev/null | sed 's/still`//g' >stacks
    holds "$(weight ';main ') > 0"
    lacks "$(grep ';main ' stacks)" register_tm_clones
}
