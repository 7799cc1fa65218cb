#!/usr/bin/env bats
load guest

# of FUNCTION JQ-FILTER [FILE]
of() {
    jq -r ".rows[] | select(.symbol == \"$1\") | $2" "${3:-known.json}"
}

callers() {
    of "$1" '[.callers[] | "\(.calls) \(.image):\(.symbol)"] | join(", ")' "${2:-}"
}

# truth WHAT FILE: what the driver measured, in nanoseconds.
truth() {
    awk -v what="$1" '$1 == what { print $2 }' "$2"
}

# covers MEASURED TRUTH AROUND: a traced call lasts as long as what the driver timed within it, and no
# longer than the call around it. The cost that is taken off is an estimate, and is allowed 1%.
covers() {
    holds "$2 > 0 && $1 >= 0.99 * $2 && $1 <= 1.01 * $3"
}

# losses FILE: the codes of the remarks that tell of missing calls.
losses() {
    jq -r '[.remarks[].code | select(test("full|skipped|disturbed|undecoded|deep|name|lost"))] | join(" ")' "$1"
}

# interrupts BEFORE AFTER: how often the cards' handlers ran between two copies of /proc/interrupts.
interrupts() {
    awk -v after="$2" '{ sum += (FILENAME == after ? 1 : -1) * ($2 + $3) * gsub(/eth/, "") } END { print sum }' "$@"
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
    holds "$(<irqs-off-ns) >= 10 * 50e6"
    near "$(of dp_job_irqs_off .self_ns)" "$(<irqs-off-ns)" "10 * 5e6"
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
    has "$(<core-said)" "no function 'dp_core_scam' in dpCore; did you mean dp_core_scan?"
    has "$(jq -c .untraced core.json)" '{"symbol":"dp_core_scam","reason":"no match"}'
}

@test "a second module in place of the command gets a hint" {
    recorded calls
    has "$(<two-words)" "write kp_calls dpNic,dpCore"
    same "$(<two-words-status)" 2
}

@test "missed events are reported, and the counts are not called exact" {
    recorded calls
    same "$(jq -c '[.exact, .missed > 0]' missed.json)" "[false,true]"
}

@test "in an interrupt storm, what full buffers lose is counted" {
    recorded calls_losses
    same "$(jq .exact storm.json) $(losses storm.json)" "false buffer-full"
    # No machine traces an event in a nanosecond.
    holds "$(jq .missed storm.json) > 0 && $(jq .missed storm.json) < $(jq .duration_ns storm.json)"
}

@test "what a storm overran during the set-up is not taken off the losses" {
    recorded calls_losses
    holds "$(jq .missed calmed.json) < $(jq .duration_ns calmed.json)"
    lacks "$(jq -c .remarks calmed.json)" disturbed
}

@test "buffers that are cleared meanwhile give no wild count, and the trace is not exact" {
    recorded calls_losses
    same "$(jq .exact cleared.json)" false
    has "$(losses cleared.json)" disturbed
    holds "$(jq .missed cleared.json) < $(jq .duration_ns cleared.json)"
}

@test "a call whose probe the kernel skips is still counted" {
    recorded calls_losses
    same "$(jq .exact skipped.json)" false
    has "$(losses skipped.json)" probes-skipped
    holds "$(of timed_storm '.contexts[] | select(.context == "unknown").calls' skipped.json) > 0"
}

@test "a long flow is cut and says so, and a function that was never slow was still looked at" {
    recorded calls_losses
    same "$(jq -c '[.exact, (.flows[0].calls | length), .modules[0].slow_calls_sought]' clean.json)" '[true,200,true]'
    has "$(jq -r '.remarks[].code' clean.json)" flow-cut
}

@test "a load whose description is lost gets no other module's names" {
    recorded watcher_losses
    same "$(jq -c '[.exact, .rows]' calls.json)" '[false,[]]'
    has "$(losses calls.json)" load-events-lost
}

@test "nothing is left after Ctrl-C, in the trace or in its set-up, nor after kill -9" {
    recorded calls
    same "$(jq -r .tracer missed.json)" function_graph
    same "$(<after-interrupt)" "$(<before)"
    has "$(<after-kill)" kprof_
    has "$(<cleaning)" "a killed trace" "interrupted before anything was traced"
    same "$(<cleaning-status) $(find . -name ran)" "1 "
    same "$(<after-cleaning)" "$(<before)"
}

@test "another user of ftrace is undisturbed" {
    recorded calls
    same "$(<their-count)" 100
    same "$(<theirs-after)" "$(<theirs-before)"
    if [[ $KERNEL == 6.1 || $KERNEL == 5.10 ]]; then
        has "$(<core-said)" "someone else is using ftrace" "falls back to probes"
        same "$(jq -r .tracer core.json)" kprobes
    else
        same "$(jq -r .tracer core.json)" function_graph
    fi
}

@test "results are saved, and travel in an archive" {
    recorded calls
    kp archive -o "$BATS_TEST_TMPDIR/calls.kpa"
    same "$(kp_calls --show --format=json dpCore.ko "archive:$BATS_TEST_TMPDIR/calls.kpa")" "$(<core.json)"
}

@test "e1000_intr's count agrees with /proc/interrupts" {
    recorded calls_e1000
    local calls
    calls=$(of e1000_intr .calls calls.json)
    # The cards' watchdogs interrupt at any time, so the counters are read inside the run and around it.
    holds "$(interrupts before after) > 1000"
    holds "$calls >= $(interrupts before after) && $calls <= $(interrupts before-tracing after-tracing)"
    same "$(of e1000_intr '.contexts | max_by(.calls).context' calls.json)" hardirq
}

@test "each slow call is put down to its cause, and its parts add up" {
    recorded calls_slow
    local cause kind call
    same "$(jq -c '[.exact, .tracer, (.slow | map(([.parts[].ns] | add) == .elapsed_ns) | unique)]' slow.json)" \
        '[true,"function_graph",[true]]'
    for cause in sleep:timed_wait_link cpu:timed_reset interrupt:timed_poll runqueue:timed_kick; do
        kind=${cause%:*}
        call=$(jq -c ".slow[] | select(any(.tree[]; .symbol == \"${cause#*:}\"))" slow.json)
        same "$(jq -r '"\(.symbol) \(.caller) \(.comm) \(.context)"' <<<"$call")" "timed_xmit timed_job_xmit sh process"
        # A host that stalls the guest adds CPU time to any function, so that is left out unless it is the cause.
        same "$(jq '.parts | map(.ns) | . == (sort | reverse)' <<<"$call")" true
        same "$(jq -r --arg cause "$cause" '[.parts[] | "\(.kind):\(.symbol)" | select(. == $cause or (startswith("cpu:") | not))][0]' <<<"$call")" \
            "$cause"
        covers "$(jq "[.parts[] | select(.symbol == \"${cause#*:}\").ns] | add" <<<"$call")" "$(truth "$kind" slow-truth)" \
            "$(jq .elapsed_ns <<<"$call")"
    done
    same "$(jq -c '.slow_functions | map([.symbol, .slow_calls + .other_calls, .slow_calls >= 4])' slow.json)" '[["timed_xmit",100,true]]'
}

@test "elapsed times show the stall that the mean hides" {
    recorded calls_slow
    same "$(of timed_xmit .elapsed_max_ns slow.json)" "$(jq '.slow[0].elapsed_ns' slow.json)"
    holds "$(of timed_xmit .elapsed_p99_ns slow.json) >= 0.99 * 30e6"
    holds "$(of timed_xmit .elapsed_p50_ns slow.json) >= 0.9 * 200e3 && $(of timed_xmit .elapsed_p50_ns slow.json) < 2 * 200e3"
    same "$(of timed_xmit '[.histogram[].calls] | add' slow.json)" 100
    has "$(kp calls --show --histogram)" "Histogram of the elapsed time of timed_xmit" "The slowest call of timed_xmit" "typical"
}

@test "the summary's command for each slow call shows that call" {
    recorded calls_slow
    report '.findings[] | select(.kind == "slow-call") | "\(.symbol) \(.command)"' --summary >"$BATS_TEST_TMPDIR/findings"
    cd "$BATS_TEST_TMPDIR"
    has "$(<findings)" timed_init timed_xmit
    while read -r symbol command; do
        has "$(PATH=$BUILD:$PATH sh -c "$command" && find . -name '*.json' -exec cat {} +)" "$symbol"
        rm -f ./*.json
    done <findings
}

@test "slow calls are exported as slices that nest" {
    recorded calls_slow
    local trace
    trace=$(kp export --format=chrome timed)
    same "$(jq '[.traceEvents[] | select(.cat == "slow")] | length' <<<"$trace")" "$(jq -s 'map(.slow[]) | length' init.json slow.json)"
    has "$(jq -r '[.traceEvents[] | select(.ph == "X" and .dur > 25000).name] | unique | join(" ")' <<<"$trace")" \
        "interrupt runqueue sleep timed_init"
    same "$(jq '[.traceEvents[] | select(.ph == "X") | {tid, from: (.ts * 1000 | round), to: ((.ts + .dur) * 1000 | round)}]
        | [.[] as $a | .[] | select(.tid == $a.tid and .from > $a.from and .from < $a.to and .to > $a.to)] | length' <<<"$trace")" 0
}

@test "callers are right across modules, through the kernel, after a jump and from a running thread" {
    recorded calls_slow
    same "$(of dp_core_checksum .image slow.json) $(callers dp_core_checksum slow.json)" "dpCore 100 timed:timed_xmit"
    same "$(callers timed_compare slow.json), $(callers timed_empty slow.json)" "50 vmlinux:bsearch, 50 timed:timed_compare"
    same "$(callers timed_target slow.json)" "50 timed:timed_job_callers, 50 timed:timed_jump"
    same "$(callers timed_map slow.json)" "100 timed:timed_xmit, 50 timed:timed_unseen"
    same "$(of timed_hog '.contexts | map("\(.calls) \(.context)") | join(", ")' slow.json)" "50 process, 51 kthread"
    same "$(callers timed_hog slow.json)" "51 timed:timed_thread, 50 timed:timed_job_callers"
    lacks "$(jq .notes slow.json)" stripped
    # Only a function that others can call has the function tracer on it beside function_graph.
    has "$(<hooks)" "timed_empty [timed] (1)" "timed_xmit [timed] (1)" "timed_target [timed] (2)"
}

@test "insmod is followed from the init function on, and rmmod through the exit function" {
    recorded calls_slow
    same "$(jq -c '[.exact, .inits]' init.json)" '[true,[{"module":"timed","symbol":"timed_init","errno":0}]]'
    same "$(callers timed_init init.json), $(callers timed_map init.json)" "1 vmlinux:do_one_initcall, 3 timed:timed_init"
    covers "$(of timed_probe .elapsed_max_ns init.json)" "$(truth probe init-truth)" "$(of timed_init .elapsed_max_ns init.json)"
    same "$(jq -r '.slow[0] | "\(.symbol) \(.comm) \(.parts[0].kind) \(.parts[0].symbol)"' init.json)" "timed_init insmod sleep timed_probe"
    has "$(jq -c .untraced init.json)" '{"symbol":"timed_unseen","reason":"notrace"}'
    same "$(of timed_exit .calls slow.json), $(callers timed_remove slow.json)" "1, 1 timed:timed_exit"
    covers "$(of timed_exit .elapsed_max_ns slow.json)" "$(truth exit slow-truth)" "$(jq .duration_ns slow.json)"
}

@test "a failed init is reported, with its calls" {
    recorded calls_slow
    lacks "$(jq .notes failed.json)" "its file"
    same "$(<failed-status) $(jq -c '[.exact, .inits[0].errno]' failed.json)" "1 [true,19]"
    has "$(jq .notes failed.json)" "timed_init returned -19 (No such device)"
    same "$(callers timed_probe failed.json), $(callers timed_map failed.json)" "1 timed:timed_init, 3 timed:timed_init"
}

@test "all of xfs is traced by function_graph, and its counts are right" {
    recorded calls_real
    same "$(jq -c '[.exact, .tracer, (.rows | length) > 2500]' calls.json)" '[true,"function_graph",true]'
    same "$(of xfs_create .calls calls.json) $(callers xfs_vn_create calls.json | cut -d: -f1)" "51 51 vmlinux"
    same "$(jq -r '.slow | map("\(.symbol) \(.comm) \(([.parts[].ns] | add) == .elapsed_ns)")[]' calls.json)" "xfs_file_fsync dd true"
    same "$(jq '[.rows[].self_ns] | . == (sort | reverse)' calls.json)" true
}

@test "nvme prepares as many requests as the block layer counts" {
    recorded calls_real
    # Reads, writes and flushes; a request that is only a flush is counted among the writes too. xfs
    # writes when it likes, so the counters are read inside the run and around it. Field 9 is those in flight.
    local least most prepared
    least=$(awk '{ sum += (FILENAME == "after" ? 1 : -1) * ($1 + $5) - (FILENAME == "before") * $9 } END { print sum }' before after)
    most=$(awk '{ sum += (NR == 2 ? 1 : -1) * ($1 + $5 + $16) + (NR == 2) * $9 } END { print sum }' {before,after}-tracing)
    prepared=$(jq '[.rows[] | select(.symbol | startswith("nvme_prep_rq")).calls] | add' calls.json)
    holds "$least >= 200 && $prepared >= $least && $prepared <= $most"
    same "$(of nvme_irq '.contexts[].context' calls.json)" hardirq
}

@test "probes follow a module from its init to its exit, at any depth" {
    recorded calls_edges
    same "$(jq -c '[.tracer, .exact, (.rows | map("\(.symbol) \(.calls)") | sort)]' probes.json)" \
        '["kprobes",true,["timed_exit 1","timed_init 1","timed_job_deep 300","timed_map 3","timed_probe 1"]]'
    same "$(callers timed_job_deep probes.json)" "299 timed:timed_job_deep, 1 timed:timed_run"
    holds "$(of timed_probe .away_ns probes.json) >= 0.9 * 20e6"
}

@test "without BTF, a loading module's names come from its file" {
    recorded calls_edges
    has "$(jq -c .untraced file.json)" '{"symbol":"timed_unseen","reason":"notrace"}'
    same "$(jq .exact file.json) $(callers timed_map file.json)" "true 3 timed:timed_init"
    same "$(callers timed_probe file-failed.json) $(jq '.inits[0].errno' file-failed.json)" "1 timed:timed_init 19"
    same "$(jq .exact file-failed.json) $(callers timed_map file-failed.json)" "true 3 timed:timed_init"
    same "$(jq .build_id file-failed.json)" "$(jq .build_id file.json)"
}

@test "what tracing cannot see or time is said" {
    recorded calls_edges
    same "$(jq .exact edges.json)" false
    has "$(jq .notes edges.json)" "loaded again" "nested too deeply"
    same "$(($(of timed_job_deep .calls edges.json) + $(jq .missed edges.json)))" 300
    has "$(<edges-said)" "tracing slowed the code" --exclude=timed_empty
    same "$(of timed_empty .too_short edges.json) $(of timed_short .too_short edges.json)" "true false"
    same "$(jq -c '[(.slow | length), .slow_dropped]' edges.json)" "[5,295]"
}
