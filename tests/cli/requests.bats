#!/usr/bin/env bats
# Requests, drops and the findings about them, on replayed sessions with exact answers.
load cli

KERNEL_FUNCTIONS='sys_write handle_irq_event call_timer_fn process_one_work blk_mq_timeout_work blk_mq_end_request
    netif_tx_wake_queue usb_runtime_resume consume_skb tcp_v4_rcv'

# script LINE...: one second of a machine with two drivers.
script() {
    printf '%s\n' "kernel $(xargs <<<"$KERNEL_FUNCTIONS")" 'event cpu-clock:1000000' \
        'load dpNic a1 0 dp_queue dp_interrupt dp_complete dp_timer dp_timeout dp_xmit dp_poll dp_resume' \
        'load other b1 1 other_queue' 'task 100 reader' "${TRAFFIC:-#}" 'sample 1 dp_queue' 'wait 500' "$@" 'wait 500'
}

record() {
    rm -rf "$DIR"
    script "$@" | replay "$DIR" 1800000000
}

# rows JQ-FIELDS ARGUMENT...
rows() {
    report ".rows[] | [$1] | join(\" \")" "${@:2}"
}

# findings: the kind, the function and whether it is a suspect, of each.
findings() {
    report '[.findings[] | "\(.kind) \(.symbol) \(.suspect)"] | join(", ")' --summary dpNic
}

finding_text() {
    report '.findings[0].text' --summary dpNic
}

BY_INTERRUPT='by blk_mq_end_request dp_complete dp_interrupt handle_irq_event'
USUAL=('requested 2000 200 read sda 32 done dp_queue' "requested 10 200 read sda 32 done dp_queue $BY_INTERRUPT")

@test "each device and operation has a row, with its counts and the parts of its time" {
    record 'requested 980 100 read sda 32 done dp_queue' 'requested 15 4000 read sda 32 done dp_queue' \
        'requested 5 100 read sda 32 failed dp_queue' 'requested 1000 7 read sda 0 woken dp_queue' \
        'requested 10 1000 write sda 32 done dp_queue' 'requested 4 50 kprof_begin dma 0 done dp_xmit' \
        'requested 9 9 read sdb 32 done other_queue'
    same "$(rows '.device, .operation, .requests, .errors, .p50_ns, .p99_ns, .max_ns, .queued_ns, .device_ns, .wakeup_ns, .symbol' \
        --requests dpNic)" "sda read 1000 5 100000 4000000 4000000 15850 142650 7000 dp_queue
sda write 10 0 1000000 1000000 1000000 100000 900000 0 dp_queue
 dma 4 0 50000 50000 50000 5000 45000 0 dp_xmit"
    same "$(report '.rows[0].in_flight * 100 | round' --requests dpNic)" 14
    same "$(rows .device --requests | xargs)" "sda sda sdb"
    same "$(rows .requests --requests device:sdb)" 9
    has "$(kp doctor --verify)" "requests: 1023 received = 1023 stored"
}

@test "--histogram draws each row, and JSON has its bars" {
    record 'requested 400 100 read sda 32 done dp_queue' 'requested 1 600 read sda 32 done dp_queue'
    same "$(report '.rows[0].histogram[] | "\(.from_ns) \(.to_ns) \(.count) \(.total_ns)"' --requests --histogram)" \
        "98304 114688 400 40000000
524288 655360 1 600000"
    same "$(kp report --requests --histogram | sed -n '/^read on sda:/,$p' | awk 'NR > 2 { print $3, length($5) }' | xargs)" \
        "400 40 0 0 0 0 1 1"
    refused 2 "--histogram goes with" -- kp report --histogram
    refused 2 "--histogram goes with" -- kp report --requests --tree --histogram
}

@test "a transfer is a request of the controller's driver and of the client's" {
    record 'requested 3 100 i2c i2c-0 0 done other_queue sys_write dp_poll'
    same "$(rows '.requests, .symbol' --requests dpNic)" "3 dp_poll"
    same "$(rows '.requests, .symbol' --requests other)" "3 other_queue"
    same "$(rows '.requests, .symbol' --requests)" "3 other_queue"
}

@test "late completions are named after the timer that ended them" {
    record "${USUAL[@]}" 'requested 2 50000 read sda 32 done dp_queue by blk_mq_end_request dp_complete dp_timer call_timer_fn'
    same "$(findings)" "request dp_timer true"
    has "$(finding_text)" "2 of 2012 read requests on sda took 50.0 ms on average, and the usual one 200 us"
    same "$(eval "$BUILD/$(report '.findings[0].command' --summary dpNic)" | grep -c '^read on sda')" 1
}

@test "a driver that always completes by a timer is not accused when the machine pauses" {
    record 'requested 2000 200 read sda 32 done dp_queue by dp_timer call_timer_fn' \
        'requested 2 200000 read sda 32 done dp_queue by dp_timer call_timer_fn'
    same "$(findings)" "request dp_timer false"
}

@test "a request that the timeout handler finds done has lost its interrupt" {
    record "${USUAL[@]}" 'requested 1 400000 read sda 32 done dp_queue by dp_complete dp_timeout blk_mq_timeout_work process_one_work'
    same "$(findings)" "request dp_timeout true"
    has "$(finding_text)" "an interrupt was lost"
}

@test "a request that outlasts the recording is a suspect, and is counted only once it ends" {
    record "${USUAL[@]}" 'requested 1 3000000 read sda 0 pending dp_queue'
    same "$(findings)" "request dp_queue true"
    has "$(finding_text)" "had not ended after 3.00 s"
    same "$(rows '.requests, .max_ns, .unfinished_ns' --requests)" "2010 200000 3000000000"
    record "${USUAL[@]}" 'requested 1 3000000 read sda 0 pending dp_queue' "requested 1 4000000 read sda 32 done dp_queue $BY_INTERRUPT"
    same "$(rows '.requests, .unfinished_ns' --requests)" "2011 0"
    same "$(findings)" "request dp_interrupt false"
}

@test "one function that is late for two devices is one finding" {
    record 'requested 5 30000 stopped eth0 0 done dp_xmit by dp_timer call_timer_fn' \
        'requested 10 30000 stopped eth1 0 done dp_xmit by dp_timer call_timer_fn'
    same "$(findings)" "stopped dp_timer true"
    has "$(finding_text)" "eth1 was stopped 10 times" "other devices"
    same "$(report '.findings[0].total_ns' --summary dpNic)" 450000000
}

@test "slow requests that the interrupt ends are a suspect only if many are late alike" {
    local length varied=()
    for length in 6 9 14 21 30 45 70 100 150; do
        varied+=("requested 1 ${length}000 read sda 32 done dp_queue $BY_INTERRUPT")
    done
    record "${USUAL[@]}" "${varied[@]}"
    same "$(findings)" "request dp_interrupt false"
    record "${USUAL[@]}" "requested 9 50000 read sda 32 done dp_queue $BY_INTERRUPT"
    same "$(findings)" "request dp_interrupt true"
    record "${USUAL[@]}" "requested 1 9000 read sda 32 done dp_queue $BY_INTERRUPT"
    same "$(findings)" ""
}

@test "a URB that waits for something to happen is never late" {
    record 'requested 100 200 bulk-in 1-1 0 done dp_poll' 'requested 20 50000 bulk-in 1-1 0 done dp_poll' \
        'requested 2 400000 interrupt 1-1 0 done dp_poll'
    same "$(findings)" ""
    same "$(rows .operation --requests dpNic | xargs)" "bulk-in interrupt"
}

@test "a depth of 1 is a suspect if others waited, and the device could queue" {
    record 'requested 2000 200 read nvme0n1 1 exhausted dp_queue'
    same "$(findings)" "request dp_queue true"
    has "$(finding_text)" "a depth of 1"
    record 'requested 2000 200 read sda 1 exhausted dp_queue'
    same "$(findings)" "request dp_queue false"
    record 'requested 2000 200 read nvme0n1 1 done dp_queue' 'requested 2000 200 read nvme1n1 64 exhausted dp_queue'
    same "$(findings)" ""
}

@test "resumes by the bus's code are held against the device's driver" {
    record 'requested 8 100 bulk-out 2-1 0 done dp_xmit' 'requested 8 86000 runtime-resume 2-1 0 done usb_runtime_resume' \
        'requested 8 86000 runtime-resume 2-2 0 done usb_runtime_resume'
    same "$(findings)" "request dp_xmit true"
    has "$(finding_text)" "2-1 had 8 runtime resumes of 86.0 ms each"
    same "$(rows '.device, .operation' --requests dpNic | xargs)" "2-1 runtime-resume 2-1 bulk-out"
    record 'requested 1 86000 runtime-resume 2-1 0 done dp_resume'
    same "$(findings)" ""
}

@test "a stopped queue is named after what woke it, and a full link is no suspect" {
    record 'requested 10 30000 stopped eth0 0 done dp_xmit by netif_tx_wake_queue dp_timer call_timer_fn'
    same "$(findings)" "stopped dp_timer true"
    record 'requested 30 30000 stopped eth0 0 done dp_xmit by netif_tx_wake_queue dp_interrupt handle_irq_event'
    same "$(findings)" "stopped dp_interrupt false"
    record 'requested 900 1000 stopped eth0 0 done dp_xmit by netif_tx_wake_queue dp_timer process_one_work'
    same "$(findings)" ""
}

@test "a card that always wakes its queue from a work item is no suspect for a few long stops" {
    local by='by netif_tx_wake_queue dp_timer process_one_work' short='requested 900 500 stopped eth0 0 done dp_xmit'
    record "$short" "requested 2 500 stopped eth0 0 done dp_xmit $by" "requested 10 30000 stopped eth0 0 done dp_xmit $by"
    same "$(findings)" ""
    record "$short" 'requested 2 500 stopped eth0 0 done dp_xmit by netif_tx_wake_queue dp_interrupt handle_irq_event' \
        "requested 10 30000 stopped eth0 0 done dp_xmit $by"
    same "$(findings)" "stopped dp_timer true"
}

@test "a driver that copies most packets into blocks has not dropped them" {
    TRAFFIC='traffic eth0 10 100 1000' record 'dropped 900 transmit eth0 CONSUMED consume_skb dp_xmit'
    same "$(findings)" ""
}

@test "a request whose end was not seen, or had another name, has not hung" {
    local pending='requested 1 1500000 read sda 0 pending dp_queue'
    record "$pending" 'mark half' 'wait 1000'
    same "$(findings)" "request dp_queue true"
    same "$(report '[.findings[] | select(.suspect)] | length' --summary --until=half dpNic)" 0
    record "$pending" pause 'wait 1000' resume
    same "$(findings)" ""
    record "${pending/sda/%00}" 'requested 1 3000000 read sda 32 done dp_queue'
    same "$(report '[.findings[] | select(.suspect)] | length' --summary dpNic)" 0
}

@test "drops are listed by line and reason, and only the driver's own are held against it" {
    TRAFFIC='traffic eth0 1000' record 'dropped 50 transmit eth0 CONSUMED consume_skb dp_xmit' \
        'dropped 70 other eth0 NO_SOCKET tcp_v4_rcv dp_poll' 'dropped 3 other eth0 TCP_CSUM tcp_v4_rcv dp_poll'
    same "$(rows '.drops, .device, .kind, .reason, .symbol' --drops dpNic)" "70 eth0 other NO_SOCKET dp_poll
50 eth0 transmit CONSUMED dp_xmit
3 eth0 other TCP_CSUM dp_poll"
    same "$(rows '.field, .drops' --drops --by=field:reason | xargs)" "NO_SOCKET 70 CONSUMED 50 TCP_CSUM 3"
    same "$(findings)" "drop dp_xmit true"
    has "$(kp report --summary dpNic)" "1. 50 packets  drop  dp_xmit"
    refused 1 "there are: reason" -- kp report --drops --by=field:colour
    refused 1 "only tracepoints and drops have fields" -- kp report --by=field:reason
}

@test "a few drops among very many packets are no finding" {
    TRAFFIC='traffic eth0 1000000' record 'dropped 50 receive eth0 CONSUMED consume_skb dp_poll'
    same "$(findings)" ""
}

@test "requests that were requeued are not blamed on the device" {
    record "${USUAL[@]}" "requested 50 15000 read sda 32 requeued dp_queue $BY_INTERRUPT"
    same "$(findings)" "request dp_queue true"
    has "$(finding_text)" "50 of 2060 read requests on sda went back to the queue and took 15.0 ms on average, 90% of it"
    same "$(rows '.requests, .requeued, .errors' --requests)" "2060 50 0"
    has "$(kp report --requests)" "50 read requests were requeued on sda"
    # As from a ring that is full.
    record "${USUAL[@]}" 'requested 500 400 read sda 32 requeued dp_queue' 'requested 10 15000 read sda 32 requeued dp_queue'
    same "$(findings)" "request dp_queue false"
}

@test "a disk's requests that fail now and then are a suspect, and other failures are only told" {
    record "${USUAL[@]}" 'requested 20 200 read sda 32 failed dp_queue'
    same "$(findings)" "error dp_queue true"
    same "$(finding_text)" "20 of 2030 read requests on sda failed."
    record 'requested 20 200 read sr0 1 failed dp_queue' 'requested 20 200 command sr0 1 failed dp_poll' \
        'requested 20 100 i2c i2c-0 0 failed dp_xmit' 'requested 20 100 i2c i2c-0 0 done dp_xmit'
    same "$(findings)" "error dp_queue false, error dp_xmit false"
}

@test "one late request has no average" {
    record "${USUAL[@]}" 'requested 1 50000 stopped eth0 0 done dp_xmit by dp_timer call_timer_fn' \
        'requested 1 40000 read sda 32 done dp_queue by dp_complete dp_poll call_timer_fn'
    has "$(report '.findings[].text' --summary dpNic)" "stopped 1 time for 50.0 ms, until" "took 40.0 ms, and the usual one 200 us. It was"
}

@test "a disk that is bound to a driver is its own, though a library takes its requests" {
    TRAFFIC=$'disk sda 100\nbound dpNic a1' record 'requested 100 200 read sda 32 done other_queue' \
        'requested 9 9 read sdb 32 done other_queue' 'handled 50 2000 hardirq dp_interrupt dp 11'
    same "$(rows '.device, .requests, .image, .symbol' --requests dpNic)" "sda 100 other other_queue"
    has "$(kp report --requests dpNic)" "other takes its requests"
    has "$(finding_text)" "1.00 ms for each request"
}

@test "a disk's requests are counted though it went with its driver" {
    record 'requested 100 200 read sda 32 done dp_queue' 'sample 50 dp_queue' 'unload 0'
    has "$(finding_text)" "510 us for each request of sda"
}
