#!/usr/bin/env bats
# Handlers, devices and the findings about them, on replayed sessions with exact answers.
load cli

# record LINE...: one second of a machine with two drivers, sampled each millisecond.
record() {
    printf '%s\n' "kernel sys_write __const_udelay net_rx_action __do_softirq ${IN_KERNEL:-}" 'event cpu-clock:1000000' \
        'load dpNic a1 0 dp_interrupt dp_settle dp_poll dp_xmit dp_timer dp_work' 'load other b1 1 other_interrupt' \
        'task 100 sender' "${TRAFFIC:-#}" 'wait 500' "$@" 'wait 500' | replay "$DIR" 1800000000
}

# rows JQ-FIELDS ARGUMENT...
rows() {
    report ".rows[] | [$1] | map(. // \"-\") | join(\" \")" "${@:2}"
}

# findings: the kind, the function and whether it is a suspect, of each.
findings() {
    report '.findings[] | "\(.kind) \(.symbol) \(.suspect)"' --summary dpNic
}

finding_text() {
    report '.findings[0].text' --summary dpNic
}

@test "each handler and device has a row, with its counts, times and outcomes" {
    record 'handled 980 10 hardirq dp_interrupt eth0 11' 'handled 15 400 hardirq dp_interrupt eth0 11' \
        'handled 5 2 hardirq dp_interrupt eth0 11 nothing' 'handled 7 3 hardirq dp_interrupt eth1 12' \
        'handled 50 20 napi dp_poll eth0 0 done 150' 'handled 2 900 napi dp_poll eth0 0 exhausted 128' \
        'handled 8 1 napi dp_poll eth0 0 nothing' 'handled 1 5 work dp_work' 'handled 9 9 hardirq other_interrupt sda 14'
    same "$(rows '.symbol, .kind, .device, .irq, .count, .total_ns, .p50_ns, .p99_ns, .max_ns, .unhandled, .packets, .empty, .exhausted' \
        --interrupts dpNic)" "dp_interrupt hardirq eth0 11 1000 15810000 10000 400000 400000 5 - - -
dp_poll napi eth0 - 60 2808000 20000 900000 900000 - 278 8 2
dp_interrupt hardirq eth1 12 7 21000 3000 3000 3000 0 - - -
dp_work work  - 1 5000 5000 5000 5000 - - - -"
    has "$(kp doctor --verify)" "handlers: 1077 received = 1077 stored"
}

@test "a delay stands beside the handler that it held up" {
    record 'handled 2 20 napi dp_poll eth0 0 done 2' 'handled 1 10 napi dp_poll eth1 0 done 1' 'handled 1 5 work dp_work' \
        'queued 30 napi dp_poll eth0' 'queued 7000 napi dp_poll eth0' 'queued 90 work dp_work'
    same "$(rows '.symbol, .delays, .delay_total_ns, .delay_p50_ns, .delay_max_ns' --interrupts dpNic)" \
        $'dp_poll 2 7030000 30000 7000000\ndp_poll - - - -\ndp_work 1 90000 90000 90000'
}

@test "rollups, marks and archives keep devices and histograms" {
    local early=()
    for _ in {1..99}; do early+=('handled 1 10 hardirq dp_interrupt eth0 11' 'wait 10' flush); done
    record "${early[@]}" 'mark late' 'wait 1' 'handled 1 700 hardirq dp_interrupt eth0 11 nothing' \
        'claimed 3 1 eth0 dp_interrupt dp_xmit' 'wait 10' segment 'wait 10' flush
    [[ -n $(find "$DIR" -name 'rollup*') ]]
    kp archive -o all.kpa
    for words in "" archive:all.kpa; do
        # shellcheck disable=SC2086 # it may be no word
        same "$(rows '.device, .irq, .count, .p50_ns, .max_ns, .unhandled' --interrupts $words)" "eth0 11 100 10000 700000 1"
    done
    same "$(rows '.count, .p50_ns' --interrupts --since=late)" "1 700000"
    same "$(rows '.device, .samples' --by=device)" "eth0 3"
}

@test "a handler gets the samples that fell due in it, and what it interrupted loses them" {
    record 'sample 10 dp_xmit sys_write' 'claimed 20 2 eth0 dp_interrupt dp_xmit' \
        'claimed 5 1 eth0 __const_udelay dp_settle dp_interrupt dp_xmit'
    same "$(rows '.symbol, .context, .samples' -l --by=context)" \
        $'dp_interrupt hardirq 40\ndp_xmit process 10\n__const_udelay hardirq 5'
    same "$(kp export --format=folded context:hardirq | sed 's/[a-zA-Z]*`//g' | grep -o 'dp_interrupt.*' | sort)" \
        $'dp_interrupt 40\ndp_interrupt;dp_settle;__const_udelay 5'
    same "$(report '.counters | "\(.received) \(.stored) \(.unexplained_ns)"')" "55 55 0"
    has "$(kp doctor --verify)" "samples: 55 received = 55 stored"
}

@test "device: and --by=device take a device's queues, and what is not known has a row" {
    record 'claimed 4 1 eth0-TxRx-1 dp_interrupt dp_xmit' 'claimed 3 0 eth0 dp_interrupt dp_poll' 'claimed 2 0 eth01 dp_interrupt dp_poll' \
        'sample 1 dp_xmit' 'handled 6 5 hardirq dp_interrupt nvme0q1 30' 'handled 7 5 hardirq dp_interrupt nvme1q1 31'
    same "$(rows '.samples, .device' --by=device)" $'4 eth0-TxRx-1\n3 eth0\n2 eth01\n1 '
    has "$(kp report --by=device)" "(unknown)"
    same "$(rows '.symbol, .samples' -l device:eth0)" $'dp_interrupt 4\ndp_poll 3'
    same "$(rows '.symbol, .samples' -l device:unknown)" "dp_xmit 1"
    same "$(rows .count --interrupts device:nvme0n1)" 6
    same "$(rows .count --interrupts 'device:nvme*')" $'7\n6'
    refused 1 "device:eth7" -- kp report device:eth7
}

@test "a recording without handlers says how to get them" {
    record 'sample 1 dp_xmit'
    refused 1 "was not recorded" "kp_record" -- kp report --interrupts
}

@test "a slow handler is a suspect, with its cost for each packet, and a quick one is only a cost" {
    TRAFFIC='traffic eth0 600' record 'handled 300 2000 hardirq dp_interrupt eth0 11' 'claimed 300 2 eth0 dp_interrupt dp_xmit'
    same "$(findings)" "handler dp_interrupt true"
    has "$(finding_text)" "600 ms in 300 runs for eth0" "1.00 ms for each packet"
    rm -r "$DIR"
    TRAFFIC='traffic eth0 20000' record 'handled 20000 5 hardirq dp_interrupt eth0 11' 'claimed 100 1 eth0 dp_interrupt dp_xmit'
    same "$(findings)" "handler dp_interrupt false"
}

@test "a handler that completes many requests at a time is not slow" {
    TRAFFIC='disk nvme0n1 32000' record 'handled 1000 300 hardirq dp_interrupt nvme0q1 30'
    same "$(findings)" "handler dp_interrupt false"
}

@test "a handler that leaves its packets to a poll has no such excuse" {
    TRAFFIC='traffic eth0 32000' record 'handled 1000 300 hardirq dp_interrupt eth0 11' 'handled 1000 20 napi dp_poll eth0'
    same "$(findings)" "handler dp_interrupt true"
}

@test "a virtual serial port's handler may send a whole buffer in one run, and a real one's may not" {
    record virtual 'handled 50 12000 hardirq dp_interrupt ttyS1 3' 'handled 60 30 hardirq dp_interrupt ttyS1 3 nothing'
    same "$(findings)" "handler dp_interrupt false"
    has "$(finding_text)" "but up to 12.0 ms" "one run may send 4 KiB"
    rm -r "$DIR"
    record virtual 'handled 8 80000 hardirq dp_interrupt ttyS1 3'
    same "$(findings)" "handler dp_interrupt true"
    rm -r "$DIR"
    record 'handled 50 12000 hardirq dp_interrupt ttyS1 3'
    same "$(findings)" "handler dp_interrupt true"
}

@test "a console's busy wait is the cost of printk, and no suspect" {
    IN_KERNEL=vprintk_emit record 'sample 200 __const_udelay dp_xmit vprintk_emit sys_write' 'sample 100 __const_udelay dp_work sys_write'
    same "$(findings)" $'delay dp_work true\ndelay dp_xmit false'
    has "$(kp report --summary dpNic)" "as its console"
}

@test "the delays that clock an I2C bus are no suspect" {
    IN_KERNEL=bit_xfer record 'sample 200 __const_udelay bit_xfer dp_xmit sys_write' 'sample 100 __const_udelay dp_work sys_write'
    same "$(findings)" $'delay dp_work true\ndelay dp_xmit false'
    has "$(kp report --summary dpNic)" "the clock of a bus"
}

@test "a debug kernel's handlers may take four times as long" {
    IN_KERNEL=kasan_report record 'sample 1 dp_xmit sys_write' 'handled 1000 400 hardirq dp_interrupt edu 11' \
        'handled 10 1500 hardirq dp_interrupt edu 11'
    same "$(findings)" "handler dp_interrupt false"
    rm -r "$DIR"
    IN_KERNEL=kasan_report record 'sample 1 dp_xmit sys_write' 'handled 500 1200 hardirq dp_interrupt edu 11'
    same "$(findings)" "handler dp_interrupt true"
}

@test "a poll that storms for two cards is one finding with both" {
    TRAFFIC='traffic eth0 100' record 'handled 5000 4 napi dp_poll eth0 0 nothing' 'handled 4000 4 napi dp_poll eth1 0 nothing'
    same "$(findings)" "storm dp_poll true"
    has "$(finding_text)" "eth0 had 5000" "eth1 had 4000"
}

@test "a handler's limit is the same where requests are recorded" {
    record 'requested 1000 500 read sda 32 done dp_xmit' 'handled 1000 170 hardirq dp_interrupt sda 11'
    same "$(findings)" "handler dp_interrupt true"
}

@test "no cost is divided by the packets of an interface that went with its driver, unless they are all there" {
    local lines=('handled 300 2000 hardirq dp_interrupt eth0 11' 'handled 300 2 napi dp_poll eth0 0 done 300' 'unload 0')
    TRAFFIC='traffic eth0 600' record "${lines[@]}"
    has "$(finding_text)" "1.00 ms for each packet"
    rm -r "$DIR"
    TRAFFIC='traffic eth0 200 100 200' record "${lines[@]}"
    has "$(finding_text)" "600 ms in 300 runs"
    lacks "$(finding_text)" "for each packet"
}

@test "a few long runs are a suspect, and one may be the host's" {
    record 'handled 1000 2 hardirq dp_interrupt eth0 11' 'handled 3 1500 hardirq dp_interrupt eth0 11' 'handled 1 3000 timer dp_timer'
    same "$(findings)" "handler dp_interrupt true"
    has "$(finding_text)" "3 runs were long, up to 1.50 ms"
}

@test "a delay in a handler is one finding, in the function that has it" {
    record 'handled 300 1010 hardirq dp_interrupt eth0 11' 'claimed 300 1 eth0 __const_udelay dp_settle dp_interrupt dp_xmit' \
        'claimed 3 1 eth0 dp_interrupt dp_xmit'
    same "$(findings)" "delay dp_settle true"
    has "$(finding_text)" "interrupt handler dp_interrupt" "300 runs for eth0"
}

@test "interrupts that nobody handles are a storm, and those of a neighbour on the line are none" {
    record 'handled 9000 2 hardirq dp_interrupt card 11 nothing' 'handled 10 2 hardirq dp_interrupt card 11'
    same "$(findings)" "storm dp_interrupt true"
    has "$(finding_text)" "nobody handled 9000 of its 9010"
    rm -r "$DIR"
    record 'handled 3000 2 hardirq dp_interrupt card 11 nothing' 'handled 3000 2 hardirq other_interrupt disk 11'
    same "$(findings)" ""
}

@test "many interrupts for each packet are one storm, with the polls that they cause" {
    TRAFFIC='traffic eth0 100' record 'handled 5000 2 hardirq dp_interrupt eth0 11' 'handled 5000 4 napi dp_poll eth0 0 nothing'
    same "$(findings)" "storm dp_interrupt true"
    has "$(finding_text)" "50.0 for each packet" "300 us for each packet"
}

@test "a handler that takes a neighbour's interrupts for its own has no storm" {
    TRAFFIC='traffic eth0 100' record 'handled 3000 2 hardirq dp_interrupt eth0 11' 'handled 2900 2 hardirq other_interrupt disk 11'
    same "$(findings)" ""
}

@test "a poll that never completes is a storm, and one that is truly busy is none" {
    TRAFFIC='traffic eth0 100' record 'handled 9000 50 napi dp_poll eth0 0 exhausted 576000'
    same "$(findings)" "storm dp_poll true"
    has "$(finding_text)" "does not complete"
    rm -r "$DIR"
    TRAFFIC='traffic eth0 576000' record 'handled 9000 50 napi dp_poll eth0 0 exhausted 576000'
    same "$(findings)" ""
}
