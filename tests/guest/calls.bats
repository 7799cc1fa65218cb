#!/usr/bin/env bats
load guest

# of FUNCTION JQ-FILTER [FILE]
of() {
    jq -r ".rows[] | select(.symbol == \"$1\") | $2" "${3:-known.json}"
}

callers() {
    of "$1" '[.callers[] | "\(.calls) \(.image):\(.symbol)"] | join(", ")' "${2:-}"
}

@test "known calls along known edges are counted exactly" {
    recorded calls
    same "$(of dp_job_count .calls) $(of dp_count_branch .calls) $(of dp_count_leaf .calls)" "500 1000 3500"
    same "$(callers dp_count_leaf)" "3000 dpNic:dp_count_branch, 500 dpNic:dp_job_count"
    same "$(callers dp_timer_work)" "20 vmlinux:call_timer_fn"
    same "$(callers dp_core_checksum core.json)" "100 dpNic:dp_job_count"
    same "$(jq -c '[.exact, .missed, (.rows | length)]' core.json) $(<core-status)" "[true,0,1] 3"
    holds "$(jq .probe_cost_ns known.json) > 0"
}

@test "a function that spins with interrupts off gets its time within 10%" {
    recorded calls
    near "$(of dp_job_irqs_off .self_ns)" "20 * 50e6" "20 * 5e6"
}

@test "sleep is not passed off as CPU time, and contexts are told apart" {
    recorded calls
    holds "$(of dp_job_sleep .away_ns) >= 10 * 20e6 && $(of dp_job_sleep .total_ns) < $(of dp_job_sleep .away_ns) / 5"
    same "$(of dp_timer_work '.contexts[].context') $(of dp_job_sleep '.contexts[].context') $(of dp_run '.contexts[].context')" \
        "softirq kthread process"
}

@test "--flow shows calls as a tree" {
    recorded calls
    same "$(jq -r '.flows | length, (.[0].calls | map("\(.depth)\(.symbol[9:10])") | join(" "))' known.json)" \
        $'3\n0u 1b 2l 2l 2l 1b 2l 2l 2l 1l'
    has "$(<known)" "flow 1, in kthread context" "    dp_count_leaf"
}

@test "what cannot be traced is named" {
    recorded calls
    has "$(jq -r '.untraced[] | "\(.symbol) \(.reason)"' known.json)" "dp_count_unseen notrace" "dp_inlined_helper inlined"
    has "$(<inlined)" "as it is inlined"
    has "$(<typo)" "did you mean dpNic?"
}

@test "missed events are reported, and the counts are not called exact" {
    recorded calls
    same "$(jq -c '[.exact, .missed > 0]' missed.json)" "[false,true]"
}

@test "another user of ftrace is undisturbed, and nothing is left after Ctrl-C or kill -9" {
    recorded calls
    same "$(<their-count)" 3500
    same "$(<after-interrupt)" "$(<before)"
    has "$(<after-kill)" kprof_
    has "$(<cleaning)" "a killed run"
    same "$(<after-cleaning)" "$(<before)"
}

@test "results are saved, and travel in an archive" {
    recorded calls
    kp archive -o "$BATS_TEST_TMPDIR/calls.kpa"
    same "$(kp_calls --show --format=json dpCore.ko "archive:$BATS_TEST_TMPDIR/calls.kpa")" "$(<core.json)"
}

@test "e1000_intr's count agrees with /proc/interrupts" {
    recorded calls_e1000
    local interrupts
    interrupts=$(awk '{ sum += (FILENAME == "after" ? 1 : -1) * ($2 + $3) * gsub(/eth/, "") } END { print sum }' before after)
    holds "$interrupts > 1000"
    # A card's watchdog can interrupt between the start of tracing and the first look.
    near "$(of e1000_intr .calls calls.json)" "$interrupts" 4
    same "$(of e1000_intr '.contexts | max_by(.calls).context' calls.json)" hardirq
}
