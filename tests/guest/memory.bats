#!/usr/bin/env bats
# --memory with real modules: each way to leak is found exactly, and none is invented.
load guest

setup() {
    watch_subshells
    recorded memory
}

# figures PART MODULE FUNCTION KEY...: each summed over the function's rows and mappings.
figures() {
    local key
    for key in "${@:4}"; do
        report "[(.rows[], .dma_mappings[]) | select(.symbol == \"$3\").$key] | add // 0" --memory -t 0 "session:$1" "$2"
    done | xargs
}

@test "each way of taking memory is followed, and what it has lost is found to the byte" {
    local way count bytes
    while read -r way count bytes; do
        same "$way $(figures ways leaks "take_$way" leaked_allocations leaked_bytes)" "$way $count $bytes"
    done <<END
kmalloc 10 1000
string 10 100
large 10 83886080
exact 10 204800
per_cpu 10 10240
mempool 10 3000
kfifo 10 5120
table 10 1280
objects 40 5120
pages 40 163840
fragment 10 20480
pool_page 10 40960
coherent 10 655360
dma_pool 10 2560
END
    for way in urb skb clone bio; do
        same "$way $(figures ways leaks "take_$way" leaked_allocations)" "$way 10"
    done
    holds "$(figures ways leaks take_workqueue leaked_allocations) >= 10"
    same "$(figures ways leaks lose_seven_pages leaked_bytes)" 286720
}

@test "kvrealloc, split pages, a free after a grace period and a cached bio are no leaks" {
    same "$(figures ways leaks sound_cached_bio allocations leaked_allocations)" "10 0"
    same "$(figures ways leaks sound_kvrealloc allocations bytes live_bytes)" "20 $((240 << 20)) 0"
    same "$(figures ways leaks sound_split allocations live_bytes) $(figures ways leaks sound_rcu allocations live_bytes)" "10 0 10 0"
}

@test "mappings that are never unmapped are counted, and bouncing names the mask" {
    same "$(figures ways leaks take_single mappings leaked_mappings leaked_bytes)" "20 10 5000"
    same "$(figures ways leaks take_sg mappings leaked_mappings leaked_bytes)" "20 10 3000"
    same "$(figures ways leaks sound_bounce bounced_mappings live_mappings)" "200 0"
    has "$(report '.findings[] | select(.kind == "bounce") | .symbol, .text' --summary session:ways leaks)" sound_bounce "32 bits"
}

@test "a leak names the line that frees the rest, and a library's allocator is not accused" {
    local way
    for way in kmalloc urb skb single; do
        has "$(report ".findings[] | select(.symbol == \"take_$way\" and .kind == \"leak\").text" --summary session:ways)" "at give_$way"
    done
    same "$(report '[.findings[] | select(.kind == "leak").image] | unique | join(" ")' --summary session:ways)" leaks
}

@test "following goes on across --save and --reset, and not across a restart" {
    same "$(figures before burst burst_hold allocations live_allocations)" "1000 1000"
    same "$(figures held burst burst_hold allocations live_allocations)" "0 1500"
    same "$(figures released burst burst_hold live_allocations) $(figures released burst burst_leak leaked_allocations)" "0 10"
    same "$(figures current burst burst_hold allocations live_allocations)" "1000 0"
    has "$(kp report --memory burst)" "1000 allocations were live when the daemon was restarted"
}

@test "neither a burst nor interrupts that stop the probes lose anything" {
    holds "$(figures released burst burst_churn allocations) > 100000"
    same "$(figures released burst burst_churn live_allocations) $(figures released burst burst_tick allocations live_allocations)" "0 300 0"
    same "$(report '.counters | .lost_allocations + .lost_frees' session:released)" 0
}

@test "what e1000 has received for a socket that is never read is not its leak" {
    holds "$(report '[.rows[].allocations] | add' --memory session:e1000 e1000) > 1500"
    holds "$(report '[.dma_mappings[].mappings] | add' --memory session:e1000 e1000) > 1500"
    same "$(report '[(.rows[], .dma_mappings[]).leaked_bytes] | add' --memory -t 0 session:e1000 e1000)" 0
    has "$(kp doctor --verify 'session:*')" allocations: dma-mappings:
}
