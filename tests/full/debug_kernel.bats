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

@test "planted faults are found, and healthy drivers are not accused" {
    "$SOURCE/tests/planted/run" kasan "$BUILD" "$BUILD/planted-kasan" 'e1000-healthy*' 'nvme-healthy*' \
        e1000-{delay-200,polled_register-1000,printk-1,long_lock-20000,handler_delay-300} \
        e1000-{lost_fragments,dropped_skbs-200,lost_ring,lost_helpers} nvme-{shared_lock-500,lost_mappings-10}
}
