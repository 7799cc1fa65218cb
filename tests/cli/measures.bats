#!/usr/bin/env bats
# Waits, interrupts off, memory, callees and the summary, on replayed sessions with exact answers.
load cli

# A real object file with debug info stands in for the driver, so that rows have lines.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >dpNic.c <<'END'
void take(void), give(void), nap(void), idle(void), copy(void), delay(void), spin(void);
void restore(void), allocate(void), leak(void), after(void);
volatile int reg;
#include "io.h"
void dp_ioctl(void) {
    take(); /* the mutex */
    nap(); /* the sleep */
}
void dp_holder(void) {
    give(); /* the unlock */
}
void dp_thread(void) {
    idle(); /* waits for work */
}
void dp_xmit(void) { /* its start */
    copy(); /* the copy */
    delay(); /* the delay */
    spin(); /* the spinlock */
}
void dp_locked(void) {
    restore(); /* interrupts come back */
}
void dp_open(void) {
    allocate(); /* the ring */
    leak(); /* the leak */
}
void dp_poll(void) {
    readl(&reg); /* the register */
    after();
}
END
    echo 'static inline __attribute__((always_inline)) int readl(volatile int *at) { return *at; }' >io.h
    cc -O1 -g -c -fno-optimize-sibling-calls dpNic.c
    ld -r --build-id -o dpNic.ko dpNic.o
}

line() {
    line_of "$BATS_FILE_TMPDIR/dpNic.c" "/* $1"
}

# The start of a script. In it, at_NAME is where the driver's call of NAME returns to.
machine() {
    local offset name
    echo kernel schedule mutex_lock mutex_unlock try_to_wake_up msleep schedule_timeout kthread sys_ioctl memcpy __const_udelay \
        delay_tsc osq_lock _raw_spin_lock _raw_spin_unlock_irqrestore __kmalloc asm_common_interrupt process_timeout preempt_schedule_irq
    echo "load dpNic $BATS_FILE_TMPDIR/dpNic.ko 0"
    objdump -r -j .text "$BATS_FILE_TMPDIR/dpNic.ko" | while read -r offset _ name; do
        [[ $offset != 0* ]] || echo "place at_${name%%[-+]*} $((16#$offset + 4))"
    done
    nm "$BATS_FILE_TMPDIR/dpNic.ko" | while read -r offset _ name; do
        [[ $name != dp_* ]] || echo "place $name $((16#$offset))"
    done
    printf 'task 100 sender\nwait 1\n'
}

# record LINE...: one second, and with $SECONDS_EACH that many of them.
record() {
    { machine && for _ in $(seq "${SECONDS_EACH:-1}"); do printf '%s\n' 'wait 500' "$@" 'wait 500'; done; } |
        replay "$DIR" "${START:-1800000000}"
    cp "$BATS_FILE_TMPDIR/dpNic.ko" .
}

MUTEX='uninterruptible schedule mutex_lock at_take sys_ioctl by try_to_wake_up mutex_unlock at_give kthread'
SLEEP='uninterruptible schedule schedule_timeout msleep at_nap sys_ioctl by try_to_wake_up process_timeout asm_common_interrupt at_copy'

record_waits() {
    record "waited 30000 $MUTEX" "waited 10000 $MUTEX" "waited 5000 $SLEEP" 'sample 5 at_take sys_ioctl' \
        'waited 2000 preempted schedule preempt_schedule_irq asm_common_interrupt dp_xmit sys_ioctl' \
        'queued 7000 work dp_poll' 'queued 9000 work dp_poll' 'task 200 dp_thread' 'waited 400000 interruptible schedule at_idle kthread'
}

# table KEYS JQ-PATH ARGUMENT...: those keys of each row, joined by '|'.
table() {
    report "[$2[] | [$1] | join(\" \")] | join(\"|\")" "${@:3}"
}

@test "--waits has a row for each place, with its kind and who held the lock" {
    record_waits
    same "$(table '.symbol, .line, .kind, .waits, .total_ns, .max_ns, .runnable_ns' .rows --waits dpNic)" \
        "dp_ioctl $(line 'the mutex') mutex 2 40000000 30000000 4000000|dp_ioctl $(line 'the sleep') sleep 1 5000000 5000000 500000|dp_xmit $(line 'its start') preempted 1 2000000 2000000 2000000"
    # The timer that ends the sleep has interrupted the driver, which is not the waker for that.
    same "$(table '.woken_by[] | .symbol, .waits' '.rows[:2]' --waits dpNic)" "dp_holder 2|process_timeout 1"
    has "$(kp report --waits dpNic)" "held by dp_holder ($(line 'the unlock')) x2" "time off the CPU: 47.0 ms in 4 waits"
    has "$(kp report --waits --format=csv dpNic 2>/dev/null)" "total_ns,percent,waits,max_ns" ",mutex,"
    same "$(table '.image, .symbol' '.rows[:1]' --waits)" "dpNic dp_ioctl"
}

@test "only a holder has a time, and a program without a frame is not said never to have run" {
    record_waits
    same "$(report '.rows[:2] | map(.woken_by[0].total_ns // "none") | join(" ")' --waits dpNic)" "40000000 none"
    refused 1 "comm:sender" -- kp_report --session-dir="$DIR" --waits sender
}

@test "idle threads and queue delays have tables of their own" {
    record_waits
    same "$(table '.symbol, .total_ns' .idle --waits dpNic)" "dp_thread 400000000"
    same "$(table '.symbol, .kind, .delays, .total_ns, .max_ns' .queue_delays --waits dpNic)" "dp_poll work item 2 16000000 9000000"
    same "$(table '.symbol, .kind' '.rows[:1]' --waits --idle-waits dpNic)" "dp_thread idle"
    refused 1 "--idle-waits" -- kp report --waits --tree dpNic comm:dp_thread
}

@test "waits go through trees, listings, selections and exports" {
    record_waits
    same "$(table '.depth, .symbol, .total_ns' '.rows[:3]' --waits --tree dpNic)" "0 sys_ioctl 47000000|1 dp_ioctl 45000000|2 mutex_lock 40000000"
    same "$(table '.symbol, .total_ns, .self_ns' .rows --waits --inclusive -i 'dp_*' dpNic)" "dp_ioctl 45000000 45000000|dp_xmit 2000000 2000000"
    same "$(table '.comm, .total_ns' .rows --waits --by=task dpNic)" "sender 47000000"
    has "$(kp annotate --waits -s dpNic | tr -s ' ')" "40.0ms 85.1064 : 6 take();"
    has "$(kp export --waits --format=folded dpNic 2>/dev/null)" 'dpNic`dp_ioctl;vmlinux`mutex_lock;vmlinux`schedule 40000000'
    kp export --waits --format=pprof -o profile dpNic
    has "$(pprof -top -tagfocus=kind=mutex profile)" "Type: off_cpu" "accounting for 40ms" "of 47ms"
    kp archive -o all.kpa
    rm dpNic.ko
    same "$(DIR=nowhere table '.line, .woken_by[0].line' '.rows[:1]' --waits dpNic all.kpa)" "$(line 'the mutex') $(line 'the unlock')"
}

@test "--wall gives running and waiting together" {
    record_waits
    same "$(table '.symbol, .total_ns, .running_ns, .waiting_ns' '.rows[:1]' --wall dpNic)" "dp_ioctl 50000000 5000000 45000000"
    has "$(kp export --wall --format=folded dpNic 2>/dev/null)" 'schedule;[waiting: mutex] 40000000' 'dpNic`dp_ioctl 5000000'
}

@test "kp_diff compares waits, also with a side that has none" {
    SECONDS_EACH=6 record "waited 10000 $MUTEX"
    kp control --save=old
    SECONDS_EACH=6 START=1800000100 record "waited 30000 $MUTEX"
    kp control --save=worse
    SECONDS_EACH=6 START=1800000200 record 'waited 9 interruptible schedule sys_ioctl' 'sample 1 at_copy'
    run -1 kp diff --waits dpNic session:old session:worse --fail-over=50
    has "$output" "+200.0" "dp_ioctl costs over 50% more"
    run -0 kp diff --waits dpNic session:old session:current --fail-over=5
    has "$output" less "the new side has no time off the CPU"
    SECONDS_EACH=6 START=1800000300 DIR=plain record 'sample 1 at_copy'
    has "$(kp diff dpNic archive:plain session:current 2>&1)" "the old side has no --waits, and the new side has --waits"
}

@test "time with interrupts off is its function's, and marked, in every view" {
    record 'sample 200 at_copy sys_ioctl' 'irqs-off 10 20 _raw_spin_unlock_irqrestore at_restore sys_ioctl'
    same "$(table '.symbol, .line, .windows, .total_ns, .max_ns' .rows --irqs-off dpNic)" "dp_locked $(line 'interrupts come') 10 200000000 20000000"
    has "$(kp report --irqs-off dpNic)" "always visible is 1.00 ms"
    same "$(table '.symbol, .percent, .irqs_off_ns' .rows -l dpNic)" "dp_locked 50 200000000|dp_xmit 50 0"
    same "$(table '.symbol, .percent, .self_percent' .rows --inclusive dpNic)" "dp_locked 50 0|dp_xmit 50 50"
    same "$(table '.symbol, .percent' '.rows[1:]' --tree dpNic)" "dp_locked 50|[interrupts off] 50|dp_xmit 50"
    same "$(table '.symbol, .percent' '[.rows[] | select(.role == "function")]' -c dpNic)" "dp_locked 50|dp_xmit 50"
    has "$(kp report -l dpNic)" "dp_locked [interrupts off: 200ms, 100% of it]"
    has "$(kp annotate -s dpNic)" "/* interrupts come back */  /* [interrupts off: 200ms"
    same "$(kp export --format=folded dpNic 2>/dev/null | sed 's/.*`//' | sort | xargs)" "dp_locked;[interrupts off] 200 dp_xmit 200"
    kp export --format=callgrind -o profile dpNic
    has "$(callgrind_annotate --inclusive=yes --show=nanoseconds profile | grep dp_locked)" "200,000,000 (50.00%)"
}

@test "--memory tells live memory from what rmmod left, and a later free is no leak" {
    record 'allocate 16 4096 __kmalloc at_allocate' 'allocate 32 4096 __kmalloc at_allocate' 'allocate 48 64 __kmalloc at_leak' \
        'allocate 64 64 __kmalloc at_leak' 'allocate 80 64 __kmalloc at_leak' 'free 16' 'free 48' 'wait 100' 'unload 0' 'wait 100' 'free 32'
    same "$(table '.symbol, .line, .allocations, .bytes, .live_allocations, .live_bytes, .leaked_bytes' .rows --memory dpNic)" \
        "dp_open $(line 'the leak') 3 192 2 128 128|dp_open $(line 'the ring') 2 8192 0 0 0"
    has "$(kp report --memory dpNic -t 50)" "dpNic leaked 128 bytes in 2 allocations" "$(line 'the leak')"
    same "$(table '.symbol, .bytes' '.rows[:1]' --memory --tree dpNic)" "dp_open 8384"
    kp export --memory --format=pprof -o profile dpNic
    has "$(pprof -top profile)" inuse_space "of 128B total"
    same "$(table '.kind, .line, .bytes' .findings --summary dpNic)" "leak $(line 'the leak') 128"
}

@test "a measure that was not recorded says how to record it, and one with nothing in it is no error" {
    record 'sample 5 at_copy'
    for pair in waits:--waits wall:--waits memory:--memory irqs-off:--event=cpu-clock; do
        for command in report annotate 'export --format=folded' 'diff session:current session:current'; do
            # shellcheck disable=SC2086 # several words
            refused 1 "not recorded" "kp_record ${pair#*:}" -- kp $command "--${pair%%:*}" dpNic
        done
    done
    refused 2 "only one of" -- kp report --waits --memory
    START=1800000100 record 'waited 9 interruptible schedule sys_ioctl'
    same "$(report '.rows | length' --waits dpNic)" 0
    has "$(kp report --waits dpNic)" "has no time off the CPU" "1 of the 2 runs did not record --waits"
    refused 1 "did you mean dpNic" -- kp report --waits dpNci
}

@test "a call site is credited with what it called, beside its own time" {
    record 'sample 60 memcpy at_copy sys_ioctl' 'sample 30 delay_tsc __const_udelay at_delay sys_ioctl' 'sample 10 dp_xmit sys_ioctl' \
        'sample 50 memcpy asm_common_interrupt at_spin sys_ioctl'
    same "$(table '.line, .samples, .self_samples, .percent' '.rows[:2]' --inclusive --by=line dpNic)" \
        "$(line 'the copy') 60 0 60|$(line 'the delay') 30 0 30"
    has "$(kp annotate --inclusive -s dpNic | tr -s ' ')" "dp_xmit total: 100 100.000 10 10.0000" "60 60.0000 : 16 copy();"
    run -0 kp annotate --inclusive -a dpNic
    has "$(grep ' 60 60.0000' <<<"$output")" copy
    lacks "$output" patched
}

@test "a driver that is only a caller is told so, and its callers show however small it is" {
    record 'sample 3 memcpy at_copy sys_ioctl' 'sample 2 delay_tsc at_delay kthread' 'sample 995 memcpy sys_ioctl'
    for command in 'report -l' annotate; do
        # shellcheck disable=SC2086 # several words
        refused 1 "5 in what it calls" dp_xmit "kp_report --inclusive dpNic" -- kp $command dpNic
    done
    same "$(table '.depth, .symbol, .samples' .rows --tree=callers -i dp_xmit)" "0 dp_xmit 5|1 sys_ioctl 3|1 kthread 2"
}

# shellcheck disable=SC2154 # run sets stderr
@test "folded values follow the weights where periods differ" {
    record 'sample 10 at_copy' 'event cpu-clock:4khz' 'sample 40 at_take'
    run -0 --separate-stderr kp export --format=folded dpNic
    same "$(xargs <<<"${output//\`/ }")" "dpNic dp_xmit 10 dpNic dp_ioctl 10"
    has "$stderr" "not sample counts" "nanoseconds, in units of 1000000"
}

@test "the summary ranks what there is, and each of its commands works" {
    # The call's relocation is one byte into it, so the access ends five bytes before at_after.
    after_read=$(machine | awk '$2 == "at_after" { print $3 - 5 }')
    [[ $(uname -m) == x86_64 ]] || after_read=$((after_read + 1))
    record 'sample 90 memcpy at_copy' 'sample 80 delay_tsc __const_udelay at_delay' 'sample 70 osq_lock _raw_spin_lock at_spin' \
        "place after_read $after_read" 'sample 60 after_read' 'sample 50 dp_holder' 'sample 9 dp_open' \
        'irqs-off 2 20 _raw_spin_unlock_irqrestore at_restore' "waited 30000 $MUTEX" 'queued 20000 tasklet dp_poll' \
        'task 200 dp_thread' 'waited 400000 interruptible schedule at_idle kthread'
    same "$(table '.kind, .symbol, .total_ns / 1e6' .findings --summary dpNic)" \
        "delay dp_xmit 80|spin dp_xmit 70|irqs-off dp_locked 40|wait dp_ioctl 30|callee dp_xmit 90|mmio dp_poll 60|own dp_holder 50|queue dp_poll 20"
    same "$(table .line '[.findings[0, 1, 4, 5]]' --summary dpNic)" "$(line 'the delay')|$(line 'the spinlock')|$(line 'the copy')|$(line 'the register')"
    has "$(table .text .findings --summary dpNic)" "in memcpy" '`spin()`' "the holder was dp_holder"
    run -0 kp report --summary dpNic
    holds "${#lines[@]} <= 26"
    has "$output" "Not recorded: memory; use kp_record --memory"
    while read -r command; do
        has "$(eval "$command")" dp_
    done < <(report '.findings[].command' --summary dpNic)
}

@test "leaks leave room in the summary for what takes time" {
    record 'allocate 16 400 __kmalloc at_leak' 'allocate 32 300 __kmalloc at_allocate' 'allocate 48 200 __kmalloc at_take' \
        'allocate 64 100 __kmalloc at_nap' 'sample 90 delay_tsc at_delay' 'sample 80 dp_holder' 'sample 70 dp_open' \
        'sample 60 dp_poll' 'sample 50 dp_locked' 'wait 100' 'unload 0'
    same "$(table '.kind, .bytes + .total_ns / 1e6' .findings --summary dpNic)" \
        "leak 400|leak 300|delay 90|leak 200|leak 100|own 80|own 70|own 60|own 50"
    has "$(kp report --summary dpNic)" "Smaller findings: 3;" "1 of its 1 allocation here was"
}

@test "a callee's finding says how much more ran in the driver's code within it" {
    record 'sample 90 memcpy at_copy' 'sample 20 dp_holder memcpy at_copy' 'sample 5 msleep at_nap memcpy at_copy memcpy at_copy' \
        'sample 3 memcpy at_copy memcpy at_copy' 'sample 7 dp_poll asm_common_interrupt memcpy at_copy' 'sample 40 msleep at_take'
    for driver in dpNic ''; do
        same "$(table .text '[.findings[] | select(.kind == "callee")]' --summary ${driver:+"$driver"})" \
            "It spent 93.0 ms in memcpy, which it calls, not counting 25.0 ms where that calls back into the driver.|It spent 40.0 ms in msleep, which it calls."
    done
}

@test "without debug info, a finding's command shows instructions, and without the file addresses" {
    strip -g -o dpNic.ko "$BATS_FILE_TMPDIR/dpNic.ko"
    { machine | sed "s|$BATS_FILE_TMPDIR/dpNic.ko|$PWD/dpNic.ko|" &&
        printf '%s\n' 'load dpCore 2 1 dp_scan' 'sample 90 dp_holder' 'sample 80 delay_tsc __const_udelay at_delay' 'sample 70 dp_scan' 'wait 1000'; } |
        replay "$DIR"
    report '.findings[].command' --summary -p . >commands
    same "$(sed 's/ -i .*//' commands | paste -sd'|')" "kp_annotate -a --inclusive|kp_annotate -a|kp_report -d"
    while read -r command; do
        has "$(eval "$command")" dp_
    done <commands
}

# shellcheck disable=SC2154 # run sets stderr
@test "folded waits are said to be nanoseconds" {
    record_waits
    run -0 --separate-stderr kp export --waits --format=folded dpNic
    has "$stderr" "they are nanoseconds"
    lacks "$stderr" "in units of"
}

@test "--waits names a load that was missed, beside the hint for a program" {
    record "waited 30000 $MUTEX" 'note lifeA%20was%20loaded,%20but%20had%20gone%20before%20it%20could%20be%20described'
    refused 1 "lifeA was loaded, but had gone" comm:lifeA -- kp report --waits lifeA
    refused 1 "no stack passes through nginx" comm:nginx -- kp report --waits nginx
}

@test "a mistyped function, or a word that is no binary, gets its own answer" {
    record 'sample 9 dp_holder' 'sample 9 memcpy at_copy'
    for view in 'report' 'report --tree' 'report -c' 'annotate -s' 'diff { } { }'; do
        # shellcheck disable=SC2086 # several words
        refused 1 "no function 'dp_hodler'" "did you mean dp_holder?" -- kp $view -i dp_hodler
    done
    refused 1 "no function 'zebra'" "leave -i out" -- kp report -i zebra
    refused 1 "lower --threshold" -- kp report -i dp_holder -e dp_holder
    refused 2 "-i perf.data is perf's" kp_record -- kp report -i perf.data
    refused 2 "write archive:lab.kpa" -- kp annotate -i lab.kpa
    refused 1 "perf's -g graph" "kp_report --tree" -- kp report -g graph,0.5,caller
    mkdir -p xfs/samples
    refused 1 "xfs was never loaded" -- kp report xfs
    KPROF_SESSION_DIR=$DIR refused 1 "write --session-dir=xfs" -- kp_report xfs
}

@test "a healthy driver gets no finding" {
    SECONDS_EACH=3 record 'sample 2 at_copy' 'sample 900 memcpy sys_ioctl' "waited 50 $MUTEX" 'queued 100 work dp_poll' 'allocate 16 64 __kmalloc at_allocate' \
        'free 16' 'task 200 dp_thread' 'waited 400000 interruptible schedule at_idle kthread' 'task 100 sender'
    same "$(report '[(.findings | length), .running_ns] | join(" ")' --summary dpNic)" "0 6000000"
    has "$(kp report --summary dpNic)" "No suspects"
    refused 1 "did you mean dpNic" -- kp report --summary dpNci
}

@test "a measure that was asked for and failed is answered with the reason, not with its option" {
    kp record --memory --no-bpf -- sleep 0.3
    refused 1 "allocations are not recorded" --no-bpf -- kp report --memory
    lacks "$(kp report --memory 2>&1 || true)" kp_record
    same "$(report '.not_recorded[] | select(.what == "memory") | [.command, (.reason | test("--no-bpf"))] | tostring' --summary)" '["",true]'
    has "$(kp report --summary)" "Not recorded: memory, though it was asked for"
    kp export -o page.html
    has "$(page_data <page.html)" "though it was asked for"
    lacks "$(page_data <page.html)" "kp_record --memory"
}

@test "a note of format 2 on a failed measure is understood too" {
    record 'sample 9 dp_holder' 'note allocations%20are%20not%20recorded,%20as%20that%20needs%20BPF:%20no%20BTF'
    refused 1 "the recording had --memory" "no BTF" -- kp report --memory dpNic
}
