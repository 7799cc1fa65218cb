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

@test "a burst of allocations loses none, though the daemon reads nothing" {
    recorded losses
    same "$(figure burst --memory burst_churn allocations) $(figure burst --memory burst_hold allocations)" "20000 4000"
    same "$(report '[.rows[].leaked_allocations] | add' --memory session:burst burst)" 10
    same "$(counter burst lost_allocations) $(counter burst lost_frees)" "0 0"
}

@test "a probe that the kernel skips in an interrupt has a stand-in, or is counted" {
    recorded losses
    same "$(figure nested --memory burst_tick allocations)" 300
    seen=$(figure nested --memory burst_tick_fragment allocations)
    holds "$seen < 300 && $seen + $(counter nested lost_allocations) >= 300 && $(counter nested skipped_probes) >= 300 - $seen"
}

@test "allocations that find the table full are counted" {
    recorded losses
    accounted_for full lost_allocations "$(figure full --memory burst_leak leaked_allocations)" 300000
    has "$(kp report --summary session:full burst)" "could not be followed" "It leaked"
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

@test "e1000 under load loses no allocation, and is accused of no leak" {
    recorded losses
    # Each ping and each answer is received into an skb of its own.
    holds "$(report '[.rows[].allocations] | add' --memory session:e1000 e1000) >= 4000"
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
