# shellcheck shell=bash
# These suites judge what the scripts in cases/ left in RESULTS, in a boot of the kernel KERNEL.
load ../common
export DRIVERS=$RESULTS/drivers

setup() {
    watch_subshells
}

teardown() {
    no_hidden_failures
}

# total ARGUMENT...: the number of samples in a selection.
total() {
    report '.events[0].samples' "$@"
}

# has_own_samples FUNCTION DUE ARGUMENT...: it has its samples, which would otherwise all be missing.
# This is no test of a share: on a busy host the emulator gives a function that spins only once from half
# to 1.6 times its due, however many samples that is. all_named is the exact half of the check.
has_own_samples() {
    holds "$(samples "$1" "${@:3}") > $2 / 4"
}

# all_named ARGUMENT...: at most one sample in 100 of the test modules' is in no known module. A
# handler whose function is not known yet is another matter, and those modules have none.
all_named() {
    holds "$(samples '(kernel code in no known module)' context:process,kthread,softirq,idle,unknown "$@") <= $(total 'life*' "$@") / 100"
}

# recorded CASE: checks that the case ran to its end, and goes to its results.
recorded() {
    cd "$RESULTS/$1" || return
    export DIR=$PWD/session
    [[ $(<status) == 0 ]] || fail "the case $1 failed:" "$(<log)"
}

# While it loads a module, the loader has that module's name. On arm64 the kernel writes
# stubs into a module's .plt, which have no symbols.
misnamed() {
    report '[.rows[] | select(.image | startswith("life"))
             | select(env.KERNEL != "arm64" or .symbol != "(no symbols)" or .image != .comm)
             | select(.comm as $truth | .image != $truth or (.symbol | startswith($truth) | not)).samples] | add // 0' \
        -l --by=task "$@"
}
