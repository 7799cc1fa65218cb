#!/usr/bin/env bats
# The daemon's life and its options, on a replayed machine.
load cli
load replayed

@test "a second start is refused, and a killed daemon's lock is no obstacle" {
    use_replayed_machine
    kp start
    refused 1 "already running" kp_stop -- kp start
    kill -KILL "$(daemon_state pid)"
    kp start
    same "$(daemon_state state)" running
}

@test "samples add up across runs until a reset, and a saved session stays" {
    use_replayed_machine
    kp record -q --duration=0.3 --append
    first=$(report .counters.stored)
    kp start
    sleep 0.2
    kp control --save=both
    holds "$(report .counters.stored session:both) > $first"
    refused 1 "already" -- kp control --save=both
    refused 2 "cannot name a session" -- kp control --save=../out
    kp stop
    kp control --reset
    refused 1 "session:NAME: both" -- kp report
    books_balance session:both
}

@test "a configuration file works however it was typed or saved, and an error names its line" {
    use_replayed_machine
    printf '\xef\xbb\xbf# Mine\r\n\r\n  EVENT = "cpu-clock:500hz"  # slow\r\n--Kernel_Only\r\nimage: \xe2\x80\x9cdpNic\xe2\x80\x9d' >typed
    printf 'event=cpu-clock:500hz\nkernel-only\nimage=dpNic\n' | iconv -t UTF-16 >wide
    for file in typed wide; do
        kp start --config=$file
        same "$(daemon_state event; daemon_state filter)" $'cpu-clock, 2000000 nanoseconds\n--image=dpNic\n--kernel-only'
        kp stop
    done
    kp start --config=typed --event=cpu-clock:100hz
    same "$(daemon_state event)" "cpu-clock, 10000000 nanoseconds"
    printf 'paused\r\n\r\nmax-sise = 1G\r\n' >wrong
    refused 2 "wrong, line 3" "did you mean --max-size" -- kp start --config=wrong
}

@test "every command has --help and --version, and exits 2 on wrong usage" {
    for command in "$BUILD"/kprofd "$BUILD"/kp_*; do
        has "$("$command" --help)" "Usage: ${command##*/}" --session-dir
        has "$("$command" --version)" "${command##*/} (kprof) "
        refused 2 --help -- "$command" --no-such-thing
    done
}

@test "a CPU model's own names come from libpfm4" {
    [[ $(uname -m) == x86_64 ]] || skip "libpfm4 has x86 models only on x86"
    export LIBPFM_FORCE_PMU=skl
    # It says what the name means also where there is no such counter, and then exits 1.
    has "$(kp_events mem_load_retired:l1_miss:10000 || true)" "type 4, config 0x8d1, 10000 events"
    has "$(kp_events HARDWARE_INTERRUPTS:10000 || true)" "config 0x1cb"
    refused 2 "did you mean MEM_LOAD_RETIRED" -- kp_events MEM_LOAD_RETIRD
}

@test "a current session that is moved or removed under the daemon is begun again" {
    use_replayed_machine
    kp start --flush-interval=1h
    mv "$DIR/samples/current" "$DIR/samples/moved"
    sleep 0.1
    kp dump
    books_balance
    rm -r "$DIR/samples/current"
    kp control --reset
    sleep 0.1
    kp stop
    books_balance 'session:*'
}

@test "a start that fails sets no session aside" {
    use_replayed_machine
    replay_sample
    refused 1 --log-file -- kp record --log-file=nowhere/log -- true
    same "$(samples dp_xmit)" 300
}

@test "a word on waits on the command line beats the opposite one in the configuration file" {
    use_replayed_machine
    echo no-waits >without
    echo stall=5ms >with
    kp start --config=without --stall=5ms
    kp stop
    kp start --config=with --no-waits
    kp stop
    refused 2 "leave out --no-waits" -- kp start --no-waits --stall=5ms
}
