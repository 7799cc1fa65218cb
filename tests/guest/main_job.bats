#!/usr/bin/env bats
load guest

@test "a driver loaded after kp_start has its known shares" {
    recorded start_first
    known_shares dp_share dpNic.ko
    has "$(<functions)" "samples  %        symbol name" dp_share_50 "time, not cycles"
    has "$(<summary)" "  samples|      %|" dpNic vmlinux
    has "$(<state)" "watcher: bpf"
    [[ -s $(echo session/samples/current/modules/dpNic-*.kps) ]]
}

@test "a driver loaded before kp_start has its known shares, with no .ko at hand" {
    recorded load_first
    same "$(find session -name '*.ko' -exec sh -c 'zstd -dcf "$1" | cmp -s "$0" -' "$DRIVERS/dpNic.ko" {} \; -print)" ""
    known_shares dp_share dpNic
    has "$(<functions)" dp_share_50 dp_share_30 dp_share_20
}

@test "the .ko from a private build directory is kept, though it was deleted" {
    recorded start_first
    zstd -dc "session/images/$(report '.rows[0].build_id' dpNic)/module.ko" | cmp "$DRIVERS/dpNic.ko" -
}

@test "a module goes by any of its names" {
    recorded start_first
    for name in dpNic.ko dpNic.o dpnic "$DRIVERS/dpNic.ko" ./gone/dpNic.ko.xz image:dpNic; do
        same_output kp report -l "$name" -- kp report -l dpNic
    done
}

@test "e1000 has its own file, and the hot functions that perf sees at the same time" {
    recorded e1000
    [[ -s $(echo session/samples/current/modules/e1000-*.kps) ]]
    local theirs total ours
    # perf's timer cannot see the handler, and gives its time to the doorbell that raised the interrupt.
    theirs=$(awk '$5 ~ /^e1000_/ && $5 != "e1000_xmit_frame" { print $2, $5 }' perf-report)
    total=$(awk '{ sum += $1 } END { print sum }' <<<"$theirs")
    holds "$total > 200"
    ours=$(($(total e1000) - $(samples e1000_xmit_frame e1000) - $(samples e1000_intr e1000)))
    # Packets come at random against both timers: four standard errors of the difference of two shares.
    while read -r count name; do
        near "100 * $(samples "$name" e1000) / $ours" "100 * $count / $total" \
            "400 * sqrt($count / $total * (1 - $count / $total) * (1 / $total + 1 / $ours))"
    done < <(head -3 <<<"$theirs")
}

@test "costs per packet use the interface's own counters" {
    recorded e1000
    local pings cost each
    pings=$(awk '/packets transmitted/ { print $1 }' log)
    cost=$(report '.rows[0].cost' --cost e1000)
    each=$(report .rows[0].cost_per_packet --per=packet:eth0 e1000)
    near "$cost / $each" "2 * $pings" "$pings / 50"
}

@test "a CPU that went offline is sampled again" {
    recorded hotplug
    holds "$(report '.rows[0].samples' --by=cpu --since=back cpu:1 context:process) > 100"
}

@test "kp_doctor says why a driver shows nothing" {
    recorded doctor
    has "$(<machine)" "ok      BPF" "loads and attaches"
    has "$(<never)" "never loaded"
    has "$(<undumped)" "not been dumped yet"
    has "$(<idle)" "loaded but idle" "about 1.00 ms of CPU time"
    has "$(<idle-report)" "loaded but idle"
    same "$(wc -l <idle-report)" 1
    has "$(<filtered)" "filtered out" --image=dpNic
}

@test "the books of every session balance" {
    for session in "$RESULTS"/*/session/samples/current; do
        run -0 kp_doctor --session-dir="$session/../.." --verify
        has "$output" " received = "
    done
}
