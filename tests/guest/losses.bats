#!/usr/bin/env bats
# What the daemon loses is counted and told, and the service sees all that kp_start sees.
load guest

# counter PART NAME
counter() {
    report ".counters.$2" "session:$1"
}

# figure PART OPTION FUNCTION KEY: summed over its rows, of which there may be none.
figure() {
    report "[.rows[] | select(.symbol == \"$3\").$4] | add // 0" "$2" "session:$1" burst
}

# accounted_for PART COUNTER SEEN TRUE: not all were seen, and the counter covers the rest. It may
# be higher by the probes that the kernel skipped.
accounted_for() {
    local lost
    lost=$(counter "$1" "$2")
    holds "$3 < $4 && $3 + $lost >= $4 && $3 + $lost <= $4 + $(counter "$1" skipped_probes)"
}

@test "allocations that find the ring full are counted, and their burst invents no leak" {
    recorded losses
    accounted_for allocations lost_allocations "$(figure allocations --memory burst_churn allocations)" 2000
    same "$(figure allocations --memory burst_hold allocations) $(figure allocations --memory burst_hold leaked_allocations)" "4000 0"
    same "$(figure allocations --memory burst_leak leaked_allocations)" 10
    has "$(kp report --summary session:allocations burst)" "could not be followed" "It leaked 1000 bytes"
}

@test "lost frees are counted, and what they could explain is not called a leak" {
    recorded losses
    accounted_for frees lost_frees $((10000 - $(figure frees --memory burst_hold leaked_allocations))) 10000
    has "$(kp report --memory session:frees burst)" "frees were lost"
    has "$(report '.findings[] | select(.symbol == "burst_hold" and .kind == "leak").text' --summary session:frees burst)" "may have leaked"
}

@test "probes that the kernel skips in an interrupt are counted" {
    recorded losses
    seen=$(figure nested --memory burst_tick allocations)
    holds "$seen < 300 && $seen + $(counter nested lost_allocations) >= 300 && $(counter nested skipped_probes) >= 300 - $seen"
    holds "$(figure nested --memory burst_tick live_allocations) <= $(counter nested lost_frees)"
}

@test "waits that find the ring full are counted, and queue delays need no ring" {
    recorded losses
    seen=$(report '[.rows[] | select(.symbol == "burst_sleep" and .kind == "sleep").waits] | add' --waits session:waits burst)
    holds "$seen < 1000 && $seen + $(counter waits lost_waits) >= 1000"
    same "$(report '.queue_delays[0].delays' --waits session:waits burst)" 25000
    has "$(kp report --summary session:waits burst)" "waits were lost"
}

@test "in a pause the BPF programs send nothing, and so lose nothing" {
    recorded losses
    same "$(report '.counters | [.lost_allocations, .lost_queue_delays, .lost_waits] | add' session:paused)" 0
    same "$(report '.counters | (.received_allocations // 0) + (.received_queue_delays // 0)' session:paused)" 0
}

@test "a long sleep keeps all its time across 1,500 marks" {
    recorded losses
    holds "$(figure marks --waits burst_nap total_ns) >= 3e9"
    same "$(counter marks lost_waits)" 0
}

@test "e1000 under load loses allocations, and is accused of no leak" {
    recorded losses
    lost=$(counter e1000 lost_allocations)
    # Each ping and each answer is received into an skb of its own.
    holds "$lost > 0 && $(report '[.rows[].allocations] | add' --memory session:e1000 e1000) + $lost >= 4000"
    same "$(report '[.rows[].leaked_allocations] | add' --memory session:e1000 e1000)" 0
}

@test "the books of every kind balance after all those losses" {
    recorded losses
    has "$(kp doctor --verify 'session:*')" "waits:" "queue-delays:" "allocations:"
}

# findings SESSION: what must not depend on how the daemon was started.
findings() {
    export DIR=$PWD/$1
    grep '^watcher' "$1.status"
    report '.rows[] | select(.symbol == "dp_mutex_job" and .kind == "mutex") | "held by \(.woken_by[0].symbol // "nobody")"' --waits dpSlow
    report '[.rows[].symbol | select(test("locked|inline"))] | unique | join(" ")' --irqs-off dpSlow
    [[ $KERNEL == 5.10 ]] || report '[.rows[] | select(.symbol | startswith("dp_leak")).allocations] | add' --memory dpSlow
    report '.notes[] | select(test("BPF|kcore"))' dpSlow
}

@test "under its systemd unit the daemon finds what it finds under kp_start" {
    recorded unit
    has "$(<sandbox)" $'Seccomp:\t2'
    has "$(findings plain)" "held by dp_hold_mutex" "dp_inline_job dp_locked_job"
    same "$(findings service)" "$(findings plain)"
}

@test "where the kernel's code cannot be read, reports say so and name no wrong holder" {
    recorded unit
    # BPF sends the code along with the wake-up.
    has "$(findings blind)" /proc/kcore "held by $([[ $KERNEL == 5.10 ]] && echo nobody || echo dp_hold_mutex)"
}
