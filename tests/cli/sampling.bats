#!/usr/bin/env bats
# What only the running kernel's perf events can show.
load cli
load replayed

no_daemon() {
    ! pgrep -f "kprofd.*$BATS_TEST_TMPDIR" || fail "a daemon is left"
}

@test "start, dump, report, stop, report" {
    need_sampling
    kp start
    same "$(daemon_state state)" running
    sleep 0.3
    kp dump
    has "$(kp report)" "Counted CPU_CLK_UNHALTED" Duration: " lost, " " unknown" vmlinux
    kp stop
    no_daemon
    run -1 kp status
    has "$output" "not running"
    books_balance
    same "$(find "$DIR/samples/current/kernel" -name 'vmlinux-*.kps' | wc -l)" 1
}

@test "nothing is sampled while paused" {
    need_sampling
    build_spin spin
    kp start --paused
    same "$(daemon_state state)" paused
    ./spin shares 200
    kp dump
    refused 1 "paused" "--resume" -- kp report
    kp control --resume
    ./spin kernel 200
    kp control --pause
    ./spin shares 200
    kp dump
    holds "$(report '.events[0].samples' comm:spin) > 100"
    same "$(samples spin_50 comm:spin)" 0
}

@test "bad usage, events and files each give one message, and leave no daemon" {
    need_sampling
    refused 2 "did you mean --vmlinux" -- kp start --vmlinx=x
    refused 2 "unexpected argument" -- kp start now
    refused 2 "did you mean CPU_CLK_UNHALTED" -- kp start --event=CPU_CLK_UNHALTD:100000
    refused 2 "a size such as" -- kp start --max-size=big
    refused 1 "No such file" "leave --vmlinux out" -- kp start --vmlinux=missing
    refused 1 "another build" "leave --vmlinux out" -- kp start --vmlinux=/bin/true
    refused 1 "cannot create" "--session-dir" -- kp_start --session-dir="/proc/none$BATS_TEST_TMPDIR"
    refused 1 "kp_start" -- kp dump
    no_daemon
}

@test "without privileges it says what to do" {
    need_root
    ! setpriv --reuid=nobody perf stat -a -e cpu-clock true &>/dev/null || skip "anyone may sample here"
    make_public_place
    refused 1 "no permission" sudo -- as_nobody kp_start --session-dir=here
    run -1 as_nobody kp_doctor
    has "$output" "PROBLEM privileges" sudo
}

@test "a vmlinuz and a System.map that does not fit get warnings, and kallsyms is used" {
    need_sampling
    build_spin spin
    gzip </dev/null >vmlinuz
    echo "ffffffffffffffff B The real System.map is in the debug package" >System.map
    run -0 kp record -q --vmlinux=vmlinuz --map-file=System.map -- ./spin kernel 200
    has "$output" "warning: vmlinuz" "warning: System.map does not fit"
    holds "$(share vfs_read --inclusive comm:spin) > 80"
    run -0 kp record -q --map-file=/proc/kallsyms -- true
    lacks "$output" warning
}

@test "without a cycle counter, the timer stands in and everyone says so" {
    need_sampling
    ! perf stat -e cycles true 2>&1 | grep -qE '[0-9] +cycles' || skip "this machine has a cycle counter"
    has "$(kp record -q --event=CPU_CLK_UNHALTED:100000 --duration=0.2 2>&1)" "no cycle counter" "time, not cycles"
    has "$(kp report)" "every 100 us" "time, not cycles" "interrupts off"
    refused 1 "kp_events" -- kp start --event=instructions
    run -1 kp_events instructions cpu-clock
    has "$output" "works here: no" "works here: yes"
    refused 1 "HARDWARE_INTERRUPTS" -- kp start --map-file=/proc/kallsyms --no-vmlinux --kernel-only \
        --ctr0-event=HARDWARE_INTERRUPTS --ctr0-count=10000
}

@test "a counter that opens but never fires falls back too" {
    need_sampling
    has "$(DEAD_COUNTER=1 with_faults kp record -q --duration=0.2 2>&1)" "never fires"
    same "$(report '.events[0] | "\(.fallback) \(.samples > 0)"')" "true true"
}

@test "two events stand side by side, in old or new spelling" {
    need_sampling
    kp record -q --event=CPU-CLOCK:2khz --ctr0-event=Page_Faults --ctr0-count=5 -- bash -c 'for i in {1..100}; do /bin/true; done'
    same "$(report '[.events[] | "\(.name) \(.period) \(.samples > 50)"] | join(", ")')" "cpu-clock 500000 true, page-faults 5 true"
    has "$(kp report)" "  samples|      %|  samples|      %|"
    same "$(report '.events | length' event:faults)" 1
}

@test "lost samples are counted, the rate is backed off, and estimates stay right" {
    need_sampling
    build_spin spin
    kp start --event=cpu-clock:8khz --ring-size=64k
    freeze "$(daemon_state pid | tee pid)"
    ./spin shares 400
    kill -CONT "$(<pid)"
    eventually grep -q doubled "$DIR/kprofd.log"
    kp control --mark=after
    perf stat -x, -e task-clock -o on-cpu ./spin shares 1000
    kp stop
    has "$(kp report)" "lost to full buffers" "was doubled"
    # It spins for a second of its own CPU time. A timer also counts some of the time that the host
    # steals meanwhile, all of which is in its task-clock. Beyond those lie four standard errors of a
    # count of random draws, which a timer is more even than.
    cost=$(report '.rows[0].cost' --cost --by=task --since=after comm:spin)
    error="4e9 / sqrt($(report '.events[0].samples' --since=after comm:spin))"
    holds "$cost >= 1e9 - $error && $cost <= $(awk -F, '/task-clock/ { print $1 ($2 == "msec" ? "e6" : "") }' on-cpu) + $error"
    books_balance
}

@test "several threads drain the rings when asked to, and a small machine has one" {
    need_sampling
    build_spin spin
    local cpus usual
    cpus=$(getconf _NPROCESSORS_ONLN)
    kp start
    usual=$(find "/proc/$(daemon_state pid)/task" -mindepth 1 -maxdepth 1 | wc -l)
    kp stop
    kp start --event=cpu-clock:2khz --drain-threads=99999
    same "$(find "/proc/$(daemon_state pid)/task" -mindepth 1 -maxdepth 1 | wc -l)" $((usual + cpus - 1))
    ./spin shares 400
    kp stop
    ((cpus == 1)) || has "$(<"$DIR/kprofd.log")" "$cpus threads read"
    same "$(report '[.rows[:3][].symbol] | sort | join(" ")' -l spin)" "spin_20 spin_30 spin_50"
    books_balance
}

@test "--pid-filter, --image, --kernel-only and --callgraph=0 narrow what is kept" {
    need_sampling
    build_spin spin
    background ./spin shares 600000
    kp record -q --duration=0.3 --pid-filter="${STARTED[0]}"
    same "$(report '[.rows[].tgid] | unique[]' --by=task)" "${STARTED[0]}"
    books_balance
    kp record -q --duration=0.3 --pgrp-filter="$(ps -o pgid= "${STARTED[0]}")"
    has "$(report '.rows[].comm' --by=task)" spin
    kp record -q --duration=0.3 --pgrp-filter=4000000
    same "$(kp doctor --verify | awk '/samples:/ { print $7, ($10 > 0) }')" "0 1"
    kp record -q --duration=0.3 --image=spin
    same "$(report '[.rows[].comm] | unique[]' --by=task)" spin
    kp record -q --kernel-only -- ./spin kernel 200
    refused 1 "filtered out" --kernel-only -- kp report spin
    kp record -q --duration=0.3 --callgraph=0
    same "$(samples main --inclusive comm:spin)" 0
    has "$(kp report --tree 2>&1)" "no stacks" spin_50
}

@test "kp_events lists what works, and kp_doctor checks the machine" {
    need_sampling
    has "$(kp_events | tr -s ' ')" "cpu-clock yes" CPU_CLK_UNHALTED
    refused 2 "did you mean cycles" -- kp_events cylces
    same_output kp_events --check-events 'cpu-clock:2khz, cs' -- kp_events cpu-clock:2khz cs
    has "$(kp doctor)" privileges perf_event_paranoid kptr_restrict lockdown counters BPF "disk space"
    [[ ! -e $DIR ]]
}

@test "--pgrp-filter keeps the members that have ended before their samples are read" {
    need_sampling
    build_spin spin
    mkfifo go
    background setsid sh -c 'echo $$ >group; cat go; for i in 1 2 3 4 5 6 7 8; do ./spin shares 50; done; touch finished'
    eventually test -s group
    kp start --event=cpu-clock:1khz --pgrp-filter="$(<group)"
    : >go
    ./spin kernel 100
    eventually test -e finished
    kp stop
    holds "$(report '.events[0].samples' spin) > 8 * 50 * 0.7"
    same "$(samples call_out --inclusive)" 0
}

@test "in a PID namespace, programs outside it get no names and are not idle" {
    need_sampling
    need_root
    build_spin spin -no-pie
    refused 1 "PID namespace" --mount-proc -- unshare -p -f kp_record --session-dir="$DIR" -- true
    mkfifo started finished
    background sh -c 'cat started; ./spin shares 300; ./spin kernel 300; : >finished'
    unshare -p -f --mount-proc kp_record -q --session-dir="$DIR" -- sh -c ': >started; cat finished'
    has "$(kp report)" "PID namespace"
    same "$(report '[.rows[] | select(.image == "spin")] | length')" 0
    holds "$(samples vfs_read --inclusive 'comm:(outside)' context:process) > 100"
}

@test "an interface that is renamed brings no past traffic with it" {
    need_sampling
    need_root
    # shellcheck disable=SC2016 # for the inner shell
    unshare -n bash -ec 'ip link set lo up; for i in {1..50}; do echo >/dev/udp/127.0.0.1/9; done; ip link set lo down
        kp_record -q --session-dir="$DIR" -- ip link set lo name renamed'
    refused 1 "renamed had no traffic" -- kp report --per=packet:renamed
}
