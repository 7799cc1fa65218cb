#!/usr/bin/env bats
# A kernel as drivers' developers build it: the frame-pointer unwinder, lockdep and KASAN. The first
# test to run builds it: see tests/guest/build-kernel.
load ../guest/guest

export RESULTS=$BUILD/guest/kasan

@test "a driver that is built in has its shares and its stacks" {
    "$SOURCE/tests/guest/record" kasan "$BUILD" "$RESULTS" debug_kernel
    recorded debug_kernel
    local tree
    tree=$("$SOURCE/tests/guest/fetch" kasan)/linux
    known_shares dp_share -p "$tree" dpNic -i 'dp_share_*'
    has "$(kp export --format=folded -p "$tree" dpCore | sed 's/[^;]*`//g')" "kthread;dp_thread;dp_job_chain;dp_core_scan;"
    has "$(kp report --summary -p "$tree" dpCore)" "debug options took most" CONFIG_KASAN
}

@test "waits and allocations are exact" {
    "$SOURCE/tests/guest/record" kasan "$BUILD" "$RESULTS" waits
    "$SOURCE/tests/guest/judge" kasan "$BUILD" "$RESULTS" waits
}

# planted NAME TRIAL...: on the instruction clock. On a busy host this kernel, which has no ACPI, finds its
# APIC timer wrong, and is left with the tick.
planted() {
    PLANTED_CLOCK=instructions "$SOURCE/tests/planted/run" kasan "$BUILD" "$BUILD/planted-$1" "${@:2}"
}

@test "faults in the built-in 8250 come first, and the healthy one is not accused" {
    planted 8250 '8250-healthy*' 8250-{delay,polled_register,slow_open}-'*'
}

# A packet costs e1000 about 2 ms here, so its faults of 200 us for each stay below a finding's least size.
@test "faults in modules come first, and healthy ones are not accused" {
    planted modules {e1000,nvme}-healthy e1000-long_lock-20000 nvme-shared_lock-500
}

@test "a leak in the built-in 8250 comes first" {
    planted leak '8250-growing-*'
}
