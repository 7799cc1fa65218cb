#!/usr/bin/env bats
# A file system that hangs: bindfs serves ./slow from ./behind, until it is stopped. It is mounted in a
# namespace of its own, where it can hold up no df or backup of the machine's.
load cli
load replayed

# mount_slow [OPTION]...
mount_slow() {
    need_root
    [[ -c /dev/fuse ]] || skip "this machine has no FUSE"
    mkdir -m 700 behind slow
    background unshare -m bindfs -f "$@" behind slow
    SERVER=$!
    eventually grep -q "$PWD/slow" "/proc/$SERVER/mounts"
    mkdir entering
    # shellcheck disable=SC2016 # for the scripts
    for command in kp_{start,stop,status,report,doctor}; do
        printf '#!/bin/sh\nPATH=${PATH#*:} exec nsenter -t %d -m env -C %q %s "$@"\n' "$SERVER" "$PWD" "$command" >"entering/$command"
        chmod +x "entering/$command"
    done
}

# Once the replayed machine has put its daemon on the path.
enter_namespace() {
    PATH=$PWD/entering:$PATH
}

teardown() {
    [[ -z ${SERVER:-} ]] || kill -CONT "$SERVER"
    kp stop 2>/dev/null || true
    [[ -z ${SERVER:-} ]] || kill "$SERVER"
    no_hidden_failures
}

# A program that is known when the file system hangs, one that turns up then, and one elsewhere.
play_three_programs() {
    build_spin behind/early -O2 -s
    build_spin behind/late -O0
    build_spin sound
    machine_with_programs <<END
$(program_lines 100 sound)
sample 10 spin_50
exec 101 early
map 0 $PWD/slow/early $PWD/behind/early somewhere 4200
sample 20 somewhere
await hung
$(program_lines 102 behind/late slow/late)
sample 30 spin_30
wait 10
END
}

has_received() {
    (($(daemon_state received) >= $1))
}

waits_for_fuse() {
    grep -qs fuse "/proc/$1"/task/*/stack
}

@test "programs on a file system that hangs neither hold up kp_stop nor cost a sample" {
    mount_slow -o entry_timeout=0,attr_timeout=0
    # LeakSanitizer stops every thread at exit, and would wait for those that hang.
    export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0
    play_three_programs
    enter_namespace
    kp start --flush-interval=60s
    eventually has_received 30
    daemon=$(daemon_state pid)
    freeze "$SERVER"
    touch "$KPROF_REPLAY/hung"
    eventually waits_for_fuse "$daemon"
    timeout 60 kp_stop --session-dir="$DIR"
    use_replayed_machine
    enter_namespace
    kp start --paused
    kp stop
    kill -CONT "$SERVER"
    rm sound
    same "$(samples spin_50 sound) $(samples spin_30 late) $(report .counters.stored)" "10 30 60"
    books_balance
}

@test "with the session directory hung, kp_stop returns, and the samples are written when it answers" {
    mount_slow -o entry_timeout=600,attr_timeout=600
    use_replayed_machine
    enter_namespace
    DIR=$PWD/slow
    kp start --flush-interval=60s
    local daemon
    daemon=$(daemon_state pid)
    eventually has_received 100
    freeze "$SERVER"
    refused 1 "does not answer" -- timeout 60 kp_stop --session-dir="$DIR"
    kill "$daemon" # what one of those messages asks for
    kill -CONT "$SERVER"
    eventually has_ended "$daemon"
    same "$(report .counters.stored)" "$(<"$KPROF_REPLAY/given")"
    books_balance
}
