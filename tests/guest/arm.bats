#!/usr/bin/env bats
# Recorded in an ARM guest by the cross-built recorder, and read here.
load guest

@test "the cycle counter gives dpNic's shares, with no fallback" {
    recorded counter
    same "$(report '.events[0] | "\(.name) \(.unit) \(.fallback) \(.period)"')" "CPU_CLK_UNHALTED cycles false 500000"
    known_shares dp_share dpNic -i 'dp_share_*'
    kp doctor --verify
}

@test "stacks, contexts, lines and assembly of arm64 are read on x86-64" {
    recorded counter
    has "$(kp export --format=folded dpCore | sed 's/[^;]*`//g')" "kthread;dp_thread;dp_job_chain;dp_core_scan;memchr_inv"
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

# took FUNCTION ARGUMENT...: the nanoseconds of its samples, with those of its callees. Only the time of its
# loop is known, so the complete() behind that is left out: with --waits, it takes some 25 us a run.
took() {
    kp export --format=folded --wall "${@:2}" 2>/dev/null | grep -v -e '\[waiting' -e '`complete[; ]' |
        awk -v name="\`$1[; ]" '$0 ~ name { sum += $NF } END { print sum + 0 }'
}

# A burst is known to one period, which is a twentieth of it, and the clock to as much.
@test "cycles that stop in idle are given their true time, with a frequency and with a period" {
    recorded counter_clock
    for part in default frequency period; do
        near "$(took dp_unlocked_job session:$part event:CPU_CLK_UNHALTED)" 160e6 16e6
    done
    # Short bursts are hit by chance: 120 samples are expected at the default rate, and this is four sigma.
    near "$(took busy_timer session:frequency event:CPU_CLK_UNHALTED)" 120e6 40e6
    near "$(took busy_timer session:period)" 120e6 12e6
}

@test "a counter with no NMI gives windows with interrupts off their whole time" {
    recorded counter_clock
    for part in default period; do
        for job in locked inline; do
            near "$(report "[.rows[] | select(.symbol == \"dp_${job}_job\").total_ns] | add" --irqs-off session:$part dpSlow)" 100e6 10e6
        done
        same "$(report '[.findings[] | select(.suspect).symbol] | sort | join(" ")' --summary session:$part dpSlow)" "dp_inline_job dp_locked_job"
    done
}

@test "a counter with no NMI gives hard handlers their samples, and a udelay() in one its line" {
    recorded counter_clock
    for part in default period; do
        near "$(took busy_interrupt session:$part)" 150e6 15e6
        near "$(took busy_hrtimer session:$part)" 90e6 12e6
        same "$(report '[.findings[] | select(.symbol == "settle").line][0]' --summary session:$part handlers)" \
            "$(line_of "$SOURCE/tests/drivers/handlers.c" "the delay's line")"
        same "$(report '[.findings[] | select(.kind == "mmio")] | length' --summary session:$part handlers)" 0
    done
    kp doctor --verify
}

@test "on arm64 the caller of a libc function with no frame is recovered" {
    recorded counter_clock
    for job in reader copier sorter; do
        kp export --format=folded -p "$("$SOURCE/tests/guest/fetch" arm64)/sysroot/lib/aarch64-linux-gnu" session:$job comm:callers 2>/dev/null |
            sed 's/callers`//g' >"$BATS_TEST_TMPDIR/stacks"
        holds "$(awk -v path="main;stage;$job;libc" '{ all += $NF } index($0, path) { sum += $NF } END { print sum / all }' "$BATS_TEST_TMPDIR/stacks") > 0.9"
    done
}

@test "32-bit ARM has no /proc/kcore, and its inlined enabling of interrupts is seen all the same" {
    recorded irqs_off_arm
    for job in locked inline; do
        near "$(report "[.rows[] | select(.symbol == \"dp_${job}_job\").total_ns] | add" --irqs-off dpSlow)" 200e6 10e6
    done
    lacks "$(kp report --irqs-off dpSlow)" dp_unlocked_job kcore
}
