#!/usr/bin/env bats
# Recorded in an ARM guest by the cross-built recorder, and read here.
load guest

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

@test "an archive of arm64 gives the same reports" {
    recorded counter
    kp archive -o "$BATS_TEST_TMPDIR/arm64.kpa" 2>/dev/null
    same_output kp_report -dg dpNic "$BATS_TEST_TMPDIR/arm64.kpa" -- kp report -dg dpNic
}

@test "without BTF, handlers come from perf's rings, and a note says so" {
    recorded board
    holds "$(report '.rows[0].count' --interrupts device:arch_timer) > 100"
    same "$(report '.rows[0] | "\(.kind) \(.symbol) \(.count)"' --interrupts dpNic)" "timer dp_timer_work 80"
    has "$(kp report --interrupts)" "handlers are recorded without BPF" "cannot be recorded here: threaded"
}

@test "the recorder for 32-bit ARM links no libbfd, libdw or libbpf" {
    recorded board
    run -0 readelf -hd "$BUILD/armhf/kprofd"
    has "$output" ELF32 ARM libelf
    same "$(grep -E 'libdw|libbfd|libbpf' <<<"$output")" ""
    has "$(<log)" "built without BPF"
}

@test "on 32-bit ARM, dpNic has its known shares, and the books balance" {
    recorded board
    known_shares dp_share dpNic -i 'dp_share_*'
    has "$(kp report -l dpCore --inclusive)" dp_core_scan
    kp doctor --verify
}

@test "stacks, contexts, lines and assembly of 32-bit ARM are read on x86-64" {
    recorded board
    has "$(kp export --format=folded dpCore | sed 's/[^;]*`//g')" "kthread;dp_thread;dp_job_chain;dp_core_scan;memchr_inv"
    same "$(report '.rows[0].context' --by=context -i dp_timer_work dpNic)" softirq
    same "$(report '.rows[0].context' --by=context -i dp_share_50 dpNic)" kthread
    same "$(report '.rows[0].line' --by=line dpNic)" "$(line_of "$SOURCE/tests/drivers/dpNic_main.c" "/* the hot line */")"
    has "$(kp annotate -a --whole -i dp_share_50 dpNic)" "bl " "<sched_clock>" bne
}

@test "a 32-bit ARM program's samples go to its file" {
    recorded board
    same "$(report '.rows[0].image' --since=user comm:sh)" busybox
}
