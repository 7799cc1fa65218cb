#!/usr/bin/env bats
# A report shows one moment, whatever the daemon does meanwhile.
load cli

@test "no report fails or miscounts while the session is merged, dropped and saved" {
    varied_script 240 8000 >script
    head -n 500 script | replay "$DIR" 1700000000
    { replay "$DIR" <script && kp control --save=saved && replay_sample 1900000000 && touch finished; } 3>&- &
    until [[ -e finished ]]; do
        kp report -c --format=json 'session:*' >live.json
        jq -e '.events[0].samples + .counters.expired == .counters.stored' live.json
        kill -0 $! || [[ -e finished ]]
    done
    holds "$(report .counters.expired session:saved) > 0"
}

@test "a reset takes no name from a report that has begun" {
    replay_sample
    kp report -c >right
    # The report opens its session, and then waits at its first read of a sample file.
    GATE=$PWD/gate GATE_FILE=.kps with_faults kp_report --session-dir="$DIR" -c >late 3>&- &
    eventually test -e gate
    kp control --reset
    refused 1 "no profile" -- kp report
    rm gate
    wait $!
    cmp right late
    kp control --reset
    same "$(find "$DIR/samples" "$DIR/images" -mindepth 1)" ""
}

# busy_seconds BUILD SECONDS: of a driver that runs and sleeps.
busy_seconds() {
    printf 'kernel kthread schedule msleep\nload dpNic %d 0 dp_xmit\ntask 100 sender\n' "$1"
    for _ in $(seq "$2"); do
        printf 'sample 300 dp_xmit kthread\nwait 1000\n'
        echo waited 200000 uninterruptible schedule msleep dp_xmit kthread
    done
}

@test "all parts of a page, a summary and a comparison show the moment of its start" {
    busy_seconds 1 8 | replay "$DIR"
    busy_seconds 2 8 | replay "$DIR" 1800000100
    build=2
    for command in "export --format=html" "report --summary" "diff dpNic" "diff --format=html dpNic" \
        "diff { until:@1800000050 } { since:@1800000050 }"; do
        read -ra words <<<"$command"
        kp "${words[@]}" >right 2>&1
        # It waits at its first read of a sample file, while the session gains a run and a build.
        GATE=$PWD/gate GATE_FILE=.kps with_faults kp "${words[@]}" >late 2>&1 3>&- &
        eventually test -e gate
        build=$((build + 1))
        busy_seconds $build 9 | replay "$DIR" $((1800000000 + build * 100))
        rm gate
        wait $!
        cmp right late
    done
}
