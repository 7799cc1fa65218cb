#!/usr/bin/env bats
# kp_top, on a replayed machine. Its script gives ten samples every 10 ms, so shares are exact.
load cli
load replayed
load tmux

FAST="--delay=100ms --window=2s"

top() {
    kp top --delay=100ms "$@"
}

@test "plain frames have the daemon's samples and a module's names, and nothing is written for them" {
    use_replayed_machine
    kp start --flush-interval=1h
    before=$(cd "$DIR" && find . -type f -printf '%p %s %T@\n')
    run -0 top --window=1s --frames=15
    same "$(grep -c '^kp_top ' <<<"$output")" 15
    has "$(tail -7 <<<"$output" | tr -s ' ')" "last 1.0 s" " 0 lost kthread 100%" \
        " 70.0000 kthread dpNic dp_xmit" " 30.0000 kthread vmlinux work"
    # A round of the script that falls on the border of a slice may be on either side of it.
    near "$(awk '/dp_xmit/ { count = $1 } END { print count }' <<<"$output")" 700 7
    same "$(cd "$DIR" && find . -type f -printf '%p %s %T@\n')" "$before"
    # A longer window claims no more time than the daemon has kept samples for.
    read -r seconds count < <(top -n1 --window=60s | awk '/^kp_top/ { seconds = $4 } /dp_xmit/ { print seconds, $1 }')
    near "$count" "700 * $seconds" "700 * 0.05 + 7"
    has "$(top -n1 dpNic | tr -s ' ')" "functions in dpNic" " 100.000 kthread dp_xmit"
    has "$(top -n1 --waits)" "does not record waits; start it with kp_start --waits"
    has "$(top -n1 --rows=1)" "and 1 more"
}

@test "across flushes every sample is counted once, and two builds of a module are kept apart" {
    use_replayed_machine
    printf '%s\n' "kernel work kthread" repeat "load dpNic 1 0 old%1b[2J" "sample 3 old%1b[2J kthread" "wait 10" \
        "unload 0" "wait 1" "load dpNic 2 0 new" "sample 7 new kthread" "wait 10" "unload 0" "wait 1" >"$KPROF_REPLAY/script"
    kp start --flush-interval=70ms --paused
    background kp top --delay=50ms --window=60s dpNic >frames
    eventually grep -q "daemon is paused" frames
    kp control --resume
    eventually grep -qE "last (0.[5-9]|[1-9])" frames
    kp control --pause
    seen=$(grep -c ^kp_top frames)
    eventually awk "/^kp_top/ { count++ } END { exit count <= $seen + 1 }" frames
    kp stop
    wait "${STARTED[0]}"
    same "$(awk '/^kp_top/ { rows = "" } /dpNic@/ { rows = rows $1 " " $5 ";" } END { print rows }' frames)" \
        "$(samples new) new;$(report .rows[1].samples -l) old\x1b[2J;"
    has "$(<frames)" "loaded dpNic"
}

@test "keys lead from binary to function to line, to callers, and filter and pause" {
    use_replayed_machine
    printf 'int dp_xmit(int n)\n{ return n * 7; /* the hot line */\n}\n' >dp.c
    cc -g -c dp.c && ld -r --build-id -o dpNic.ko dp.o
    sed -i "s|load dpNic 1 0|load dpNic $PWD/dpNic.ko 0|" "$KPROF_REPLAY/script"
    kp start --flush-interval=200ms
    open_terminal 80 24 "kp_top $FAST -p ."
    shows '70.0000 +kthread +dpNic +dp_xmit' '30.0000 +kthread +vmlinux +work' ' 0 lost'
    press b
    shows 'Running: binaries' '70.0000 +kthread +dpNic$'
    press Enter
    shows 'functions in dpNic' '100.000 +kthread +dp_xmit'
    press Enter
    shows 'lines of dp_xmit in dpNic' '100.000 +dp.c:2 .*the hot line'
    press Left c
    shows 'callers and callees of dp_xmit' '100.000 +vmlinux +kthread'
    press f Down Right
    shows 'lines of work in vmlinux' '^! vmlinux has no debug info'
    press f x / W O Enter
    shows "rows with 'WO'" '30.0000 +vmlinux +work' 'row 1 of 1'
    press Escape
    shows 'row 1 of 2'
    press Space
    shows PAUSED
    frozen=$SCREEN
    sleep 1.1
    same "$(screen)" "$frozen"
    press Space '?'
    shows '^c +callers and callees' '^q +quit'
    press q
    ends_with_status 0
}

@test "n shows handlers by device, and d splits their samples by it" {
    use_replayed_machine
    printf '%s\n' "kernel kthread" "load dpNic 1 0 dp_xmit dp_intr dp_poll" "task 100 dpNic" repeat "sample 6 dp_xmit kthread" \
        "claimed 3 1 eth0 dp_intr dp_xmit" "claimed 1 1 eth1 dp_intr dp_xmit" "handled 100 30 hardirq dp_intr eth0 11" \
        "requested 10 200 read sda 32 done dp_xmit" "handled 10 50 napi dp_poll eth1 0 done 20" "wait 10" >"$KPROF_REPLAY/script"
    kp start --flush-interval=200ms
    open_terminal 80 24 "kp_top $FAST dpNic"
    shows '40.0000 +hardirq +dp_intr'
    press d
    shows '30.0000 +hardirq +eth0 +dp_intr' '10.0000 +hardirq +eth1 +dp_intr' '60.0000 +kthread +.unknown. +dp_xmit'
    press n
    shows 'Interrupts: functions' ' 30.0us +30.0us +hardirq +eth0 +dp_intr' ' 50.0us +50.0us +napi +eth1 +dp_poll'
    press e
    shows 'Requests: functions' 'sda +read +[0-9]+ +0 +200us +200us .* dp_xmit'
}

@test "a driver that is named has the waits that it ends" {
    use_replayed_machine
    printf '%s\n' "kernel io_schedule vfs_read kthread" "load dpNic 1 0 dp_xmit dp_irq" "task 100 reader" repeat \
        "sample 7 dp_xmit kthread" "wait 10" "waited 4000 io io_schedule vfs_read by dp_irq" >"$KPROF_REPLAY/script"
    open_terminal 80 24 "TMPDIR=$PWD kp_top $FAST --waits --event=cpu-clock:1000hz dpNic"
    shows '^Waits' '[0-9]ms +100.000 +[0-9]+ .*dp_irq'
    press q
}

@test "w and i switch to waiting and to interrupts off" {
    use_replayed_machine
    printf '%s\n' "kernel schedule mutex_lock _raw_spin_unlock_irqrestore kthread" "load dpNic 1 0 dp_xmit dp_lock dp_irq" \
        "task 100 dpNic" repeat "sample 7 dp_xmit kthread" "wait 10" "irqs-off 1 3 _raw_spin_unlock_irqrestore dp_irq kthread" \
        "wait 10" "waited 4000 uninterruptible schedule mutex_lock dp_lock kthread" >"$KPROF_REPLAY/script"
    open_terminal 80 24 "TMPDIR=$PWD kp_top $FAST --event=cpu-clock:1000hz"
    shows '^Running' dp_xmit
    press w
    shows '^Waits: functions' '[0-9]ms +100.000 +[0-9]+ +dpNic +dp_lock'
    grep -qz -- --waits "/proc/$(DIR=$(echo kprof.*) daemon_state pid)/cmdline"
    press i
    shows '^Interrupts off: functions' '[0-9]ms +100.000 +[0-9]+ +kthread +dpNic +dp_irq'
    press q
    ends_with_status 0
}

@test "it survives a resize, a daemon that hangs or ends, and finds the next one" {
    use_replayed_machine
    kp start --flush-interval=100ms
    open_terminal 80 24 "kp_top $FAST"
    shows dp_xmit
    in_tmux resize-window -x 8 -y 2
    press Down End '?' x
    in_tmux resize-window -x 120 -y 40
    eventually eval '[[ $(screen | sed -n 40p) == "? keys"* ]]'
    daemon=$(daemon_state pid)
    kill -STOP "$daemon"
    shows 'daemon does not answer' dp_xmit || { kill -CONT "$daemon" && false; }
    kill -CONT "$daemon"
    kp stop
    shows 'daemon has ended' dp_xmit
    sed -i "s/dp_xmit/dp_next/; s/dpNic 1/dpNic 2/" "$KPROF_REPLAY/script"
    kp start --flush-interval=100ms
    shows '70.0000 .*dp_next'
    lacks "$SCREEN" ended
    press C-c
    ends_with_status 0
}

@test "with no daemon it records by itself, and leaves nothing behind however it ends" {
    use_replayed_machine
    mkdir tmp
    for end in TERM:0 ABRT:134 KILL; do
        open_terminal 80 24 "TMPDIR=$PWD/tmp prlimit --core=0 kp_top $FAST"
        shows 'own recording'
        [[ $end != TERM:0 ]] || shows '70.0000 .*dp_xmit'
        daemon=$(DIR=$(echo tmp/*) daemon_state pid)
        holds "$daemon > 1"
        kill "-${end%:*}" "$(<pid)"
        [[ $end == KILL ]] || ends_with_status "${end#*:}"
        eventually has_ended "$daemon"
        eventually eval '[[ -z $(ls tmp) ]]'
    done
    [[ ! -e $DIR ]]
}

@test "a terminal that cannot place its cursor gets plain frames" {
    use_replayed_machine
    kp start --flush-interval=100ms
    open_terminal 100 24 "TERM=dumb kp_top $FAST -n1"
    ends_with_status 0
    has "$SCREEN" dp_xmit
}

@test "what kp_top cannot show is refused" {
    use_replayed_machine
    refused 2 "kp_report" -- top session:old
    refused 2 "1s to 60s" -- top --window=10m
    refused 2 "--delay" -- top --delay=0
    refused 2 "only one" -- top --waits --irqs-off
    refused 2 "cycels" -- top --event=cycels
    kp start
    refused 2 "options of its own" -- top --event=cpu-clock
}

@test "functions below 0.1% are not listed, but count in the shares" {
    use_replayed_machine
    printf '%s\n' "kernel work kthread $(echo small{1..8})" "load dpNic 1 0 dp_xmit dp_rare" "task 100 dpNic" repeat \
        "sample 1400 dp_xmit kthread" "sample 590 work kthread" "sample 2 dp_rare kthread" "sample 1 small"{1..8}" kthread" \
        "wait 100" >"$KPROF_REPLAY/script"
    kp start --flush-interval=150ms
    # Picking tasks takes the way that looks at every sample.
    for tasks in '' comm:dpNic; do
        same "$(top -n2 $tasks | awk '/^kp_top/ { rows = "" } $3 == "kthread" { rows = rows $2 " " $5 ";" } END { print rows }')" \
            "70.0000 dp_xmit;29.5000 work;0.1000 dp_rare;"
    done
}
