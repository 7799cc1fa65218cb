#!/usr/bin/env bats
# Nothing is lost: kills, failing calls, damage and full disks.
load cli
load replayed

# effort QUICK FULL
effort() {
    if [[ ${KPROF_SWEEP:-} == full ]]; then echo "$2"; else echo "$1"; fi
}

read_until_told() {
    until [[ -e enough ]]; do
        kp report -c --format=json >live.json 2>>reader.log &&
            jq -e '.events[0].samples == .counters.stored' live.json >/dev/null || echo wrong >>reader.log
        echo >>reads
    done
}

@test "kill -9 at random moments, under a live reader, loses nothing that was confirmed" {
    use_replayed_machine
    kp record -q --append --duration=0.1
    background read_until_told
    RANDOM=1
    confirmed=0
    for _ in $(seq "$(effort 6 200)"); do
        before=$(report .counters.stored)
        kprofd --session-dir="$DIR" --flush-interval=$((10 + RANDOM % 2 * 1000))ms 2>>daemon.log 3>&- &
        if ((RANDOM % 4)); then
            until state=$(kp status); do kill -0 $!; done
            kp dump
            confirmed=$((before + $(sed -n 's/^stored: //p' <<<"$state")))
        fi
        sleep "0.0$((RANDOM % 6))$((RANDOM % 10))"
        kill -KILL $!
        wait $! || same $? 137
        holds "$(report .counters.stored) >= $confirmed"
    done
    eventually awk 'END { exit NR <= 2 }' reads
    touch enough
    wait "${STARTED[0]}"
    same "$(<reader.log)" ""
    books_balance
}

# Whether one interval of 500 samples has been committed since the last look, and less than one more
# is in memory. $stored is what the disk has.
commit_is_one_interval() {
    local before=$stored received
    received=$(daemon_state received)
    stored=$(report .counters.stored)
    ((stored - before > 450 && stored - before < 550 && received - stored < 500))
}

# A busy machine makes some commits late, and a daemon with the wrong interval makes them all so.
@test "kill -9 loses one flush interval at most" {
    use_replayed_machine
    kp start --flush-interval=500ms
    kp dump
    stored=$(report .counters.stored)
    eventually commit_is_one_interval
    kill -KILL "$(daemon_state pid)"
    holds "$(report '.events[0].samples') >= $stored"
    books_balance
}

daemon_is_gone() {
    flock -n "$DIR/lock" true
}

@test "a run that was killed says so and when its data ends, and one that runs, is saved or stops does not" {
    use_replayed_machine
    kp start --flush-interval=1h
    kp dump
    lacks "$(kp report)" "panic or a kill"
    kp archive -o running.kpa
    kp control --save=saved
    kp stop
    lacks "$(kp report archive:running.kpa && kp report session:saved,current)" "panic or a kill"

    kp start --flush-interval=1h
    kp dump
    kill -KILL "$(daemon_state pid)"
    eventually daemon_is_gone
    note=$(report '.notes[] | select(test("panic or a kill"))')
    near "$(date -d "${note##* ends at }" +%s.%N)" "$(end_of_samples)" 1
    kp start
    kp dump
    has "$(kp report --summary dpNic)" "$note"
}

# The sample session, with a limit that makes the daemon rewrite its files too.
script() {
    sed '$d' "$SOURCE/tests/formats/sample.replay"
    printf 'flush\nsample 7 dp_poll\nwait 1000\nlimit 2000\nflush\nlimit 1000000\nsample 3 dp_xmit\nwait 1000\n'
}

# sweep CALL STEP: fails the Nth such call, for N = 1, 1 + STEP ... until a run makes no more.
sweep() {
    local n status
    script >input
    for ((n = 1; ; n += $2)); do
        rm -rf "$DIR" failed
        status=0
        FAIL_CALL=$1 FAIL_AT=$n FAIL_LOG=failed with_faults replay "$DIR" <input 2>errors || status=$?
        [[ -e failed ]] || break
        holds "$status <= 1" || fail "$1 $n" "$(<errors)"
        [[ $status == 1 ]] || same "$(kp doctor --verify | awk '{ print $4 }')" 1010 || fail "$1 $n" "$(<errors)"
        [[ $status == 1 ]] || same "$(report '.duration_ns / 1e9')" "$(report '[.rows[].duration_ns] | add / 1e9' --by=time)" || fail "$1 $n"
        [[ ! -e $DIR/samples/current/manifest ]] || kp doctor --verify >verified || fail "$1 $n" "$(<verified)"
        replay_sample 1800000100
        same "$(report '.events[0].samples' --since=@1800000100)" 1000
        kp doctor --verify >verified || fail "$1 $n" "$(<verified)"
    done
    holds "$n > 8"
}

@test "the Nth write, sync or rename fails: the books balance and the next run carries on" {
    for call in write sync rename; do
        sweep $call "$(effort 17 1)"
    done
}

@test "the Nth allocation fails while recording: the session stays sound" {
    ! has_sanitizer || skip "the sanitizer has its own allocator"
    sweep alloc "$(effort 397 1)"
}

@test "the Nth allocation fails in a report: it is right, or it says that it failed" {
    ! has_sanitizer || skip "the sanitizer has its own allocator"
    replay_sample
    kp report -c >right
    for ((n = 1, step = $(effort 61 1); ; n += step)); do
        rm -f failed
        status=0
        FAIL_CALL=alloc FAIL_AT=$n FAIL_LOG=failed with_faults kp_report --session-dir="$DIR" -c >out 2>errors || status=$?
        [[ -e failed ]] || break
        [[ $status != 0 && $status -lt 128 && -s errors ]] || cmp -s out right || fail "allocation $n: status $status" "$(diff out right)" "$(<errors)"
    done
    holds "$n > 100"
}

@test "a damaged block is named, and the other files still report" {
    replay_sample
    file=$(echo "$DIR"/samples/current/modules/dpNic-*)
    printf X | dd of="$file" bs=1 seek=$(($(stat -c %s "$file") - 5)) conv=notrunc status=none
    run -0 kp report
    has "$output" "modules/dpNic-" "damaged block at byte" "which costs 300 samples" "300 42.8571 dpNic" "120 17.1429 dpCore" "280 40.0000 vmlinux"
    run -1 kp doctor --verify
    has "$output" "PROBLEM damage" "wrong checksum"
    lacks "$(kp report -l dpCore 2>&1)" damaged
}

@test "on a full disk the daemon goes on, counts what it drops, warns once and resumes" {
    use_replayed_machine
    need_root
    mkdir disk
    export -f kp eventually fail
    DIR=$PWD/disk/session unshare -m bash -ec '
        mount -t tmpfs -o size=8m,mode=755 none disk
        kp start --flush-interval=100ms --log-file=log
        trap "kp stop" EXIT
        sleep 0.1
        kp dump
        ! cat /dev/zero >disk/filler 2>/dev/null
        eventually grep -q "counted and dropped" log
        sleep 1
        ! kp dump 2>refusal || exit 1
        kp report >meanwhile
        rm disk/filler
        eventually grep -q "works again" log
        kp control --mark=again
        sleep 0.3
        kp dump
        cp log first-log
        ! cat /dev/zero >disk/filler 2>/dev/null
        sleep 1
        ! kp stop 2>>refusal || exit 1
        cp -r disk/session .'
    same "$(grep -c "counted and dropped" first-log)" 1
    has "$(kp report)" "dropped because the disk"
    same "$(grep -c "make room" refusal)" 2
    holds "$(report .counters.dropped_disk) > 100 && $(report '.events[0].samples' --since=again) > 0"
    books_balance
}
