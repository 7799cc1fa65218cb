#!/usr/bin/env bats
# Recorded with the cycle counter of an arm64 guest, and read here.
load ../guest/guest

setup_file() {
    local root
    root=$("$SOURCE/tests/guest/fetch" arm64)/sysroot
    export RESULTS=$BUILD/guest/arm64
    mkdir -p "$BUILD/arm64"
    cd "$BUILD/arm64" || return
    "$SOURCE/configure" --quiet --host=aarch64-linux-gnu --disable-reports --enable-werror \
        CPPFLAGS="-idirafter $root/usr/include -idirafter $root/usr/include/aarch64-linux-gnu" \
        LDFLAGS="-L$root/usr/lib/aarch64-linux-gnu -Wl,-rpath-link,$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu"
    make -s -j"$(nproc)" >/dev/null
    "$SOURCE/tests/guest/record" arm64 . "$RESULTS" counter
}

@test "the cycle counter gives dpNic's shares, with no fallback" {
    recorded counter
    same "$(report '.events[0] | "\(.name) \(.unit) \(.fallback) \(.period)"')" "CPU_CLK_UNHALTED cycles false 100000"
    known_shares dp_share dpNic -i 'dp_share_*'
    kp doctor --verify
}

@test "stacks, contexts, lines and assembly of arm64 are read on x86-64" {
    recorded counter
    has "$(kp export --format=folded dpCore | sed 's/[^;]*`//g')" "kthread;dp_thread;dp_job_chain;dp_core_scan;"
    same "$(report '.rows[0].context' --by=context -i dp_timer_work dpNic)" softirq
    same "$(report '.rows[0].line' --by=line dpNic)" "$(line_of "$SOURCE/tests/drivers/dpNic_main.c" "/* the hot line */")"
    has "$(kp annotate -a --whole -i dp_share_50 dpNic)" "bl " "<sched_clock>" b.ne
}

@test "its archive gives the same reports" {
    recorded counter
    kp archive -o "$BATS_TEST_TMPDIR/arm64.kpa" 2>/dev/null
    same "$(kp_report -dg dpNic "$BATS_TEST_TMPDIR/arm64.kpa")" "$(kp report -dg dpNic)"
}
