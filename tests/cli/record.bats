#!/usr/bin/env bats
# How kp_record treats its command and its daemon, on the replayed machine.
load cli
load replayed

@test "kp_record passes on the status, prints a summary and keeps the earlier session" {
    use_replayed_machine
    run -7 --separate-stderr kp record -- sh -c 'echo out; kp_dump; exit 7'
    same "$output" out
    # shellcheck disable=SC2154 # set by run
    has "$stderr" "samples in" dp_xmit
    local given
    given=$(<"$KPROF_REPLAY/given")
    run -127 kp record -- ./missing
    has "$output" "cannot run ./missing" "kept as session:before-"
    same "$(samples dp_xmit 'session:before-*')" $((given * 7 / 10))
    refused 2 "say what to record" -- kp record
    run -1 kp status
}

@test "--duration ends the recording though the command is slow to end" {
    use_replayed_machine
    # The command ignores SIGTERM from its first moment. A trap of its own might come too late.
    env --ignore-signal=TERM kp_record --session-dir="$DIR" -q --duration=0.2 -- \
        sh -c 'while kp_status >/dev/null; do sleep 0.1; done; touch outlived' 2>/dev/null
    [[ -e outlived ]]
}

@test "kp_record carries on under nohup, and with SIGCHLD ignored" {
    use_replayed_machine
    # shellcheck disable=SC2016 # for the inner shell
    run -7 timeout 60 env --ignore-signal=HUP,CHLD kp_record -q --session-dir="$DIR" -- \
        env --default-signal=HUP sh -c 'kill -HUP $PPID; sleep 0.3; exit 7'
}

@test "kp_record stops no daemon but its own, and its command's kp_control reaches that one" {
    use_replayed_machine
    run -7 kp record -q -- sh -c 'sleep 0.1; kp_control --mark=inside && kp_stop && kp_start 3>&- && exit 7'
    has "$output" "stopped early"
    kp dump
    kp report --until=inside
}

# Runs a script where /var/lib and /run are its own, and so is the system's session directory.
on_own_system() {
    unshare -m bash -ec 'mount -t tmpfs none /var/lib; mount -t tmpfs none /run; eval "$0"' "$1"
}

@test "of ./kprof_data and the system's directory, reports read the newer and name it" {
    use_replayed_machine
    need_root
    on_own_system '
        kp_record -q --session-dir=kprof_data -- sh -c "kp_control --mark=by-user; sleep 0.1"
        kp_report >/dev/null 2>alone
        kp_record -q -- sh -c "kp_control --mark=by-root; sleep 0.1"
        touch kprof_data/samples/current/*
        kp_report --since=by-root >/dev/null 2>system
        kp_record -q --session-dir=kprof_data -- sh -c "kp_control --mark=again; sleep 0.1" 2>/dev/null
        kp_report --since=again >/dev/null 2>local
        kp_control --save=mine 2>saved
        kp_report session:mine >/dev/null 2>&1
        kp_report --session-dir=/var/lib/kprof --since=by-root >/dev/null'
    has "$(<saved)" "using ./kprof_data"
    lacks "$(<alone)" using
    has "$(<system)" "using /var/lib/kprof" "--session-dir=./kprof_data"
    has "$(<local)" "using ./kprof_data" "--session-dir=/var/lib/kprof"
}

@test "the commands that kp_record suggests work in another folder" {
    use_replayed_machine
    kp_record --session-dir="it's here" --duration=0.1 2>said
    mkdir elsewhere
    has "$(cd elsewhere && eval "$(sed -n 's/.*for all functions: //p' ../said)")" dp_xmit
    has "$(cd elsewhere && eval "$(sed -n 's/.*is slow: //; T; s/MODULE/dpNic/p' ../said)")" dp_xmit
}

@test "sampling begins after the first commit, and that is no pause" {
    use_replayed_machine
    kp start --flush-interval=1h
    same "$(daemon_state state)" running
    refused 1 "nothing has been dumped yet" -- kp report
    kp stop
    same "$(report .counters.stored)" "$(<"$KPROF_REPLAY/given")"
    same "$(report .counters.dropped_paused)" 0
}
