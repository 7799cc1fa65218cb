#!/usr/bin/env bats
# Waits, queue delays, interrupts off and memory, held against what dpSlow timed itself.
load guest
load kernels

SLOW=$SOURCE/tests/drivers/dpSlow.c

# truth JOB: its count and its nanoseconds.
truth() {
    awk -v job="$1" '$1 == job { print $2, $3 }' truth
}

lacks_fentry() {
    [[ $KERNEL == arm64 && $(default_kernel) == 6.1 ]]
}

# row VIEW FUNCTION JQ-FILTER: from the function's heaviest row.
row() {
    report "[.rows[] | select(.symbol == \"$2\")][0] | $3" "$1" dpSlow
}

# has_true_waits JOB KIND: the promise is 5%. The driver's clock also runs while it goes to sleep and wakes.
has_true_waits() {
    local count time
    read -r count time < <(truth "$1")
    same "$1: $(row --waits "dp_$1_job" '"\(.kind), \(.waits)"')" "$1: $2, $count"
    # Its clock is around one line, in which the job may also have been preempted.
    near "$(report "[.rows[] | select(.symbol == \"dp_$1_job\")] | .[0].line as \$line
                    | map(select(.line == \$line).total_ns) | add" --waits dpSlow)" "$time" "$time * 0.05"
}

@test "each kind of wait has its true number and time" {
    recorded waits
    has_true_waits mutex mutex
    # Under PREEMPT_RT a writer waits on the rt_mutex inside the rwsem.
    has_true_waits rwsem "$([[ $KERNEL == rt ]] && echo mutex || echo rwsem)"
    has_true_waits completion completion
    has_true_waits queue "wait queue"
    has_true_waits sleep sleep
    has_true_waits io I/O
    same "$(row --waits dp_mutex_job .line)" "$(line_of "$SLOW" "the mutex line")"
}

@test "a lock's holder is named, though it left by a tail call" {
    recorded waits
    same "$(row --waits dp_mutex_job '.woken_by[0] | "\(.symbol) \(.waits)"')" "dp_hold_mutex 10"
    same "$(row --waits dp_rwsem_job '.woken_by[0].symbol')" dp_hold_rwsem
    same "$(row --waits dp_completion_job '.woken_by[0].symbol')" dp_answer
}

@test "an open wait counts up to the dump and between marks, init code waits too, and an idle thread is set apart" {
    recorded waits
    export DIR=$PWD/while-stuck
    same "$(row --waits dp_stuck_job .waits)" 1
    same "$(report '.rows[] | select(.symbol == "dp_stuck_job").total_ns' --waits --since=stuck --until=still dpSlow)" \
        "$(report .duration_ns --since=stuck --until=still)"
    holds "$(row --waits dp_slow_init .total_ns) >= 50e6"
    same "$(report '[.rows[] | select(.symbol == "dp_helper_thread" and .kind == "wait queue")] | length' --waits dpSlow)" 0
}

@test "work items, tasklets and interrupt threads have their true delays" {
    recorded waits
    report '.queue_delays[] | "\(.symbol) \(.delays) \(.total_ns)"' --waits dpSlow >"$BATS_TEST_TMPDIR/delays"
    [[ $KERNEL != 5.10 ]] || { has "$(kp report --waits dpSlow)" "without BPF" && return; }
    for pair in work:dp_work_function tasklet:dp_tasklet_function irq:dp_irq_thread; do
        [[ $pair == work:* ]] || ! lacks_fentry || continue
        read -r count time < <(truth "${pair%:*}")
        read -r _ queued total < <(grep "^${pair#*:} " "$BATS_TEST_TMPDIR/delays")
        same "$pair $queued" "$pair $count"
        near "$total" "$time" "$time * 0.05"
    done
}

@test "allocations are counted exactly, and only true leaks are left at rmmod" {
    recorded waits
    if [[ $KERNEL == 5.10 ]]; then
        has "$(<log)" "allocations are not recorded" "Linux 6.1"
        return
    fi
    if lacks_fentry; then
        has "$(kp report --memory dpSlow)" "leaves out vmalloc, skbs"
        same "$(report '[.rows[] | select(.live_allocations > 0) | "\(.symbol) \(.live_allocations)"] | sort | join(", ")' --memory dpSlow)" \
            "dp_leak_kmalloc 10, dp_leak_pages 10"
        return
    fi
    same "$(report '[.rows[] | select(.live_allocations > 0) | "\(.symbol) \(.allocations) \(.live_allocations)"] | sort | join(", ")' --memory dpSlow)" \
        "dp_leak_kmalloc 10 10, dp_leak_pages 10 10, dp_leak_skb 10 10, dp_leak_vmalloc 10 10"
    same "$(row --memory dp_leak_kmalloc '"\(.line) \(.live_bytes)"')" "$(line_of "$SLOW" "the leaking line") 1000"
    same "$(row --memory dp_leak_vmalloc .bytes) $(row --memory dp_leak_pages .bytes)" "122880 81920"
    same "$(report '[.rows[] | select(.symbol == "dp_no_leak").allocations] | add' --memory dpSlow)" 70
    has "$(kp report --summary dpSlow)" dp_leak_vmalloc dp_stuck_job
}

@test "without BPF, perf's switch records give the waits, and --memory says what it needs" {
    recorded waits_no_bpf
    has_true_waits mutex mutex
    has_true_waits completion completion
    has_true_waits sleep sleep
    same "$(row --waits dp_mutex_job '.woken_by[0].symbol')" dp_hold_mutex
    has "$(<log)" "waits are recorded without BPF" "allocations are not recorded"
    holds "$(total) > 0"
}

# A window is known to one period, which is 5% of these 20 ms.
@test "time with interrupts off goes to the function that turned them on, and to no other" {
    recorded irqs_off
    for job in locked inline; do
        read -r count time < <(truth $job)
        near "$(row --irqs-off "dp_${job}_job" .total_ns)" "$time" "$time * 0.05"
        # A stall of the host at the line that turns interrupts on can count as one more window.
        holds "$(row --irqs-off "dp_${job}_job" .windows) >= $count"
    done
    same "$(row --irqs-off dp_inline_job .line | cut -d: -f1)" dpSlow.c
    # Only its own code is sure to have none: where the clock is the HPET, ktime_get() turns interrupts off.
    same "$(kp report -l dpSlow | grep -o 'dp_unlocked_job.*')" dp_unlocked_job
    has "$(kp report -l dpSlow | grep dp_locked_job)" "interrupts off"
}

@test "a driver that never turns interrupts off is charged with none, whatever the host does" {
    recorded start_first
    holds "$(total dpNic) > 200"
    same "$(report '[.rows[] | select(.symbol | startswith("dp_share"))] | length' --irqs-off dpNic)" 0
}

@test "xfs waits for its log and its disk, and e1000 leaves no skb behind" {
    recorded waits_real
    holds "$(report '[.rows[] | select(.kind == "I/O" or .kind == "completion" or .kind == "wait queue").waits] | add' --waits xfs) >= 10"
    holds "$(report '[.queue_delays[].delays] | add' --waits xfs) >= 10"
    holds "$(report '[.rows[].allocations] | add' --memory xfs) > 100"
    holds "$(report '[.rows[].allocations] | add' --memory e1000) >= 400"
    same "$(report '[.rows[].leaked_allocations] | add' --memory e1000)" 0
}
