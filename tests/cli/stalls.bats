#!/usr/bin/env bats
# Stalls: what is kept, and how it is told. Replayed events give exact answers.
load cli

# record LINE...: a machine with two drivers, and a task that is about to read.
record() {
    printf '%s\n' 'kernel sys_read mutex_lock mutex_unlock flush_work msleep complete kthread worker_thread process_timeout timeout_work timeout_timer blk_end' \
        'event cpu-clock:1000000' "limit ${LIMIT:-1000000000}" \
        'load dpNic a1 0 dp_queue dp_interrupt dp_timeout dp_poll dp_write dp_config dp_reset dp_work' \
        'load other b1 1 other_queue other_interrupt' "rings ${RINGS:-real}" 'task 100 reader' 'sample 1 dp_queue' \
        'wait 2000' "$@" 'wait 500' | tr ';' '\n' | replay "$DIR" 1800000000
}

# request MICROSECONDS [DRIVER DEVICE]: one that its interrupt ends after so long, and 10 us more until its task runs.
request() {
    local driver=${2:-dp}
    printf '%s;' "issue 7 ${driver}_queue" 'switch uninterruptible 0 swapper' "pass $(($1 - 2))" \
        "enter hardirq ${driver}_interrupt q1" 'pass 2' "complete 7 ${driver}_queue"
    (($1 < 10000)) || printf '%s;' "stall request $1 200 7 ${driver}_queue ${3:-disk0} read blk_end ${driver}_interrupt"
    printf '%s;' 'wake 100' 'pass 1' "leave hardirq ${driver}_interrupt q1" 'pass 9' 'switch preempted 100 reader' 'pass 50'
}

# The interrupt finds nothing, and the timeout's work item polls.
lost_interrupt() {
    printf '%s;' 'issue 7 dp_queue' 'pass 5' 'switch uninterruptible 0 swapper' 'pass 36' 'enter hardirq dp_interrupt q1' \
        'pass 3' 'leave hardirq dp_interrupt q1' 'pass 1000000' "$@" 'pass 1559000' 'enter timer timeout_timer' \
        'pass 1' 'queue timeout_work' 'wake 57' 'leave timer timeout_timer' 'pass 55' 'switch preempted 57 kworker/0:1H' \
        'enter work timeout_work' 'pass 100' 'stall block-timeout 2559200 0 7 dp_queue disk0 -' 'pass 800' 'complete 7 dp_queue' \
        'stall request 2560000 200 7 dp_queue disk0 read blk_end dp_poll dp_timeout timeout_work worker_thread kthread' \
        'wake 100' 'leave work timeout_work' 'pass 20' 'switch idle 100 reader'
}

steps() {
    report '.stalls[0].steps[] | "\(.offset_ns / 1000) \("  " * .depth // "")\(.what)"' --stalls "$@"
}

# stalls FIELDS ARGUMENT...
stalls() {
    report "[.stalls[] | [$1] | join(\" \")] | join(\", \")" --stalls "${@:2}"
}

# Each step begins where the last one ended, and together they are the elapsed time.
steps_cover() {
    same "$(report '[.stalls[] | .elapsed_ns == reduce .steps[] as $step (0; if . == $step.offset_ns then . + $step.ns else -1e18 end)]
                    | length > 0 and all' --stalls)" true
}

@test "a lost interrupt is told from the submission to the timeout, beside a typical request" {
    record "$(request 900)" "$(request 210)" "$(request 100)" 'pass 2000' "$(lost_interrupt)"
    same "$(stalls '.kind, .device, .operation, .task, .elapsed_ns, .typical_ns' dpNic)" \
        "block-timeout disk0 read reader/100 2560020000 200000"
    same "$(steps dpNic)" "0 submitted by dp_queue
41 interrupt q1: dp_interrupt ran 3.00 us, and completed nothing
44 CPU 0 was idle
2559044 timer: timeout_timer ran 1.00 us
2559045 work item timeout_work was queued, in a timer
2559100 kworker/0:1H/57 began work item timeout_work
2560000 completed by dp_timeout, in kworker/0:1H/57
2560020 reader/100 ran again"
    same "$(report '.stalls[0].typical_steps[-2] | "\(.offset_ns) \(.what)"' --stalls)" \
        "210000 completed by dp_interrupt, in interrupt q1"
    steps_cover
    has "$(TZ=UTC kp report --stalls dpNic)" "2.56 s  timeout of a read on disk0, for reader/100, at 08:00:02.003 (typical: 200 us)"
    same "$(kp report --stalls --format=csv | wc -l)" 9
}

@test "the part that a ring no longer had says so, and the steps still cover it all" {
    record "$(lost_interrupt overwrite)"
    same "$(report '.stalls[0].steps[] | select(.missing) | "\(.offset_ns) \(.ns) \(.what)"' --stalls)" \
        "0 1000044000 the ring of CPU 0 no longer had the next 1.00 s"
    lacks "$(steps)" "completed nothing"
    has "$(steps)" "completed by dp_timeout"
    steps_cover
}

# The reader wants a mutex, whose holder flushes a work item, which sleeps. A wait is woken after nine tenths of it.
@test "a wait is followed back through its wakers to the line that slept" {
    RINGS='real 70000' record 'switch uninterruptible 90 tool' 'pass 1000' 'switch uninterruptible 31 kworker' 'enter work dp_work' \
        'pass 1000' 'switch uninterruptible 0 swapper' 'pass 45000' 'enter timer process_timeout' 'wake 31' 'leave timer process_timeout' \
        'pass 5000' 'switch preempted 31 kworker' \
        'waited 50000 uninterruptible msleep dp_reset dp_work worker_thread kthread by process_timeout' \
        'pass 3000' 'wake 90' 'leave work dp_work' 'pass 6000' 'switch idle 90 tool' \
        'waited 60000 uninterruptible flush_work dp_config sys_read by complete worker_thread kthread' \
        'pass 2000' 'wake 100' 'pass 7000' 'switch interruptible 100 reader' \
        'waited 70000 uninterruptible mutex_lock dp_write sys_read by mutex_unlock dp_config sys_read'
    same "$(stalls '.kind, .symbol, .task, .elapsed_ns' dpNic)" "wait dp_write reader/100 70000000"
    same "$(steps dpNic)" "0 reader/100 waited 63.0 ms in mutex_lock, called by dp_write
1000   tool/90 waited 54.0 ms in flush_work, called by dp_config
2000     kworker/31 waited 45.0 ms in msleep, called by dp_reset
47000     kworker/31 was ready to run for 5.00 ms
52000     kworker/31 ran 3.00 ms in dp_work
55000   tool/90 was ready to run for 6.00 ms, while kworker/31 had CPU 0
61000   tool/90 ran 2.00 ms
63000   dp_config woke reader/100, in tool/90
63000 reader/100 was ready to run for 7.00 ms, while tool/90 had CPU 0
70000 reader/100 ran again"
    steps_cover
}

@test "a wait is a stall only far above what is usual at its line" {
    local waits=()
    for _ in {1..20}; do
        waits+=('wait 40' 'waited 30000 uninterruptible msleep dp_reset' 'wait 1' 'waited 200 uninterruptible mutex_lock dp_write')
    done
    record "${waits[@]}" 'wait 50' 'waited 40000 uninterruptible msleep dp_reset' 'wait 50' 'waited 9000 uninterruptible mutex_lock dp_write' \
        'wait 50' 'waited 40000 interruptible msleep dp_write' 'wait 50' 'waited 30000 uninterruptible mutex_lock dp_write'
    # The wait of 9 ms has moved the estimate by one step, a sixteenth.
    same "$(stalls '.symbol, .elapsed_ns, .typical_ns')" "dp_write 30000000 212501"
}

@test "a host that stops the machine makes no stall, but udelay() with interrupts off does" {
    local stopped=('issue 7 dp_queue' 'pass 200000' 'late 199500' 'complete 7 dp_queue' 'stall request 200000 200 7 dp_queue disk0 read' 'wait 400')
    local delayed=('enter hardirq dp_interrupt q1' 'delay 29000 dp_reset' 'pass 30000' 'leave hardirq dp_interrupt q1'
        'stall handler 30000 5 - dp_interrupt q1 hardirq' 'late 29500')
    RINGS=virtual record "${stopped[@]}" "${delayed[@]}"
    same "$(report '"\(.stalls | length) \(.stalls_of_host) \(.stalls_dropped)"' --stalls dpNic)" "1 1 0"
    same "$(steps | head -1)" "0 interrupt q1: dp_interrupt ran 30.0 ms, 29.0 ms of it in udelay, called by dp_reset"
    has "$(kp report --stalls)" "1 slow moment was passed over"
    lacks "$(kp report --summary dpNic)" "Suspect"

    rm -r "$DIR"
    record "${stopped[@]}"
    has "$(steps)" "CPU 0 took no interrupt for 200 ms"
}

@test "the worst are kept, the rest are counted, and a flood leaves another device its stall" {
    local lines=("$(request 11000 other disk1)") length
    for length in {1..150}; do
        lines+=("$(request $((20000 + length * 37 % 150 * 100)))")
        ((length % 5)) || lines+=(flush)
    done
    record "${lines[@]}"
    same "$(report '"\(.stalls | length) \(.stalls_dropped) \(.stalls[0].elapsed_ns) \(.stalls[-1].elapsed_ns)"' --stalls dpNic)" \
        "99 51 34910000 25110000"
    same "$(stalls '.device, .elapsed_ns' other)" "disk1 11010000"
    same "$(report '.rows[] | "\(.device) \(.stalls)"' --stalls --by=device)" $'disk0 150\ndisk1 1'
    has "$(kp doctor --verify)" "stalls: 151 received = 151 stored"
    has "$(kp report --stalls dpNic)" "51 more stalls were counted but not kept"

    rm -r "$DIR"
    LIMIT=1048576 record "${lines[@]}"
    holds "$(cat "$DIR"/samples/current/stalls/*.kpc | wc -c) <= 1048576 / 40"
    same "$(report '"\(.stalls_dropped + (.stalls | length)) \(.stalls[0].elapsed_ns) \(.stalls[-1].device)"' --stalls)" "151 34910000 disk1"
}

@test "a selection picks stalls by driver, build, device, task and time" {
    record "$(request 30000)" 'mark late' 'wait 300' "$(request 20000 other disk1)" 'wait 300' 'unload 0' 'wait 300' \
        'load dpNic a2 0 new_queue new_interrupt' 'sample 1 new_queue' "$(request 40000 new)" 'wait 1200' 'snapshot reset'
    same "$(stalls '.kind, .operation, .symbol' dpNic)" "snapshot reset , request read new_queue"
    same "$(stalls .symbol device:disk0)" "new_queue, dp_queue"
    same "$(stalls .symbol comm:reader --since=late)" "new_queue, other_queue"
    same "$(stalls .symbol --until=late)" dp_queue
    same "$(stalls .symbol comm:nobody)" ""
}

@test "a WARN, a hung task and a transmit timeout are kept, and find their starts among the events" {
    record 'issue 9 dp_queue' 'switch uninterruptible 0 swapper' 'pass 5000000' 'stall transmit-timeout 0 0 9 dp_queue eth0 -' \
        'pass 1000000' 'task 100 reader' 'stall hung-task 0 0 - - - - mutex_lock dp_write sys_read' 'task 0 swapper' \
        'enter hardirq dp_interrupt q1' 'pass 7' 'leave hardirq dp_interrupt q1' 'stall warning 0 0 - - - - dp_config sys_read'
    same "$(stalls '.kind, .elapsed_ns, .steps[0].what, .steps[-1].what' dpNic | sed 's/, \([a-z-]* [0-9]\)/\n\1/g')" \
        "hung-task 6000000000 reader/100 waited in mutex_lock, called by dp_write the kernel found it hung
transmit-timeout 5000000000 stopped by dp_queue timed out
warning 1000000000 CPU 0 was idle the kernel warned, in dp_config"
    same "$(stalls .kind other)" ""
    steps_cover
}

@test "an event takes at most 8 bytes, and the middle of a long stretch is left out" {
    awk 'BEGIN { srand(1); for (i = 0; i < 8000; i++)
        printf "pass %d;enter hardirq dp_interrupt q1;pass %d;complete %d dp_queue;leave hardirq dp_interrupt q1;", 1 + rand() * 200, 1 + rand() * 9, 8 + rand() * 32 }' >busy
    record 'issue 7 dp_queue' "$(<busy)" 'complete 7 dp_queue' 'stall request 800000 0 7 dp_queue disk0 read'
    holds "$(cat "$DIR"/samples/current/stalls/*.kpc | wc -c) <= 8 * $(report '.stalls[0].events' --stalls)"
    same "$(report '.stalls[0] | "\(.events) \([.steps[] | select(.missing)] | length)"' --stalls)" "20001 1"
    steps_cover
}

@test "archives keep stalls, and a damaged one is named, left out and set aside" {
    record "$(request 30000)" 'wait 300' "$(request 20000)"
    kp archive -o all.kpa
    same "$(report .stalls --stalls archive:all.kpa)" "$(report .stalls --stalls)"
    files=("$DIR"/samples/current/stalls/*.kpc)
    printf 'xxxx' | dd of="${files[0]}" bs=1 seek=60 conv=notrunc status=none
    has "$(kp report --stalls 2>&1)" "stalls/${files[0]##*/}"
    same "$(report '"\(.stalls[].elapsed_ns) \(.stalls_dropped)"' --stalls)" "20010000 1"
    run kp doctor --verify
    same "$status" 1
    kp doctor --repair
    kp doctor --verify
    kp control --reset
    [[ ! -e ${files[1]} ]]
}

@test "the Chrome trace and the page have a stall's lanes, with an arrow for each wake-up" {
    record "$(lost_interrupt)"
    kp export --format=chrome dpNic >trace.json
    same "$(jq -r '.traceEvents[] | select(.ph == "X" and .cat != "step") | "\(.cat) \(.name) \(.dur)"' trace.json)" "task reader/100 1005
idle idle 2559095
hardirq dp_interrupt 3
timer timeout_timer 1
task kworker/0:1H/57 920
work timeout_work 900"
    same "$(jq -c '[.traceEvents[] | select(.cat == "wake-up") | [.ph, .id, .ts]]' trace.json)" \
        '[["s",1,2560045],["f",1,2560100],["s",2,2561000],["f",2,2561020]]'
    kp export --format=chrome --stalls device:disk0 | cmp - trace.json
    same "$(kp export --format=html dpNic | page_data | jq -c '. as $page | .stalls[0]
        | [(.lanes.bars | length), (.lanes.arrows | length), $page.places[.steps[-2].place].symbol]')" '[6,2,"dp_timeout"]'
}

@test "a recording without stalls says how to get them, and one with none says so" {
    record
    has "$(kp report --stalls dpNic)" "No stall was kept"
    refused 2 "--threshold does not go with --stalls" -- kp report --stalls --threshold=5
    rm -r "$DIR"
    printf '%s\n' 'kernel sys_read' 'sample 1 sys_read' 'wait 10' | replay "$DIR" 1800000000
    refused 1 "stalls were not recorded" -- kp report --stalls
}

@test "a request that was requeued has both its tries, each at the driver's call" {
    record 'issue 7 dp_write' 'pass 100' 'complete 7 dp_queue' 'switch uninterruptible 57 kworker' 'pass 19900' 'issue 7 dp_write' 'pass 100' 'complete 7 dp_queue' \
        'stall request 20100 200 7 dp_queue disk0 read blk_end dp_interrupt'
    same "$(steps dpNic | grep -v CPU)" "0 submitted by dp_write
100 requeued
100 queued for 19.9 ms
20000 submitted by dp_write
20100 completed by dp_interrupt, in kworker/57"
    same "$(stalls .task dpNic)" reader/100
    steps_cover
}

@test "a try that was never completed is not said to have been in the queue" {
    record 'issue 7 dp_write' 'switch uninterruptible 57 kworker' 'pass 20000' 'issue 7 dp_write' 'pass 100' 'complete 7 dp_queue' \
        'stall request 20100 200 7 dp_queue disk0 read blk_end dp_interrupt'
    same "$(steps dpNic | grep -v CPU | head -3)" "0 submitted by dp_write
0 this try was not completed
0 20.0 ms until it was tried again"
    steps_cover
}

@test "a request whose handler went on for long is not the typical one" {
    held_up=$(request 200)
    record "$(request 210)" "${held_up/pass 1;/pass 4000;}" 'pass 2000' "$(request 50000)"
    same "$(report '.stalls[0].typical_steps[-2].offset_ns' --stalls)" 210000
}
