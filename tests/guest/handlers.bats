#!/usr/bin/env bats
# Handlers, held against the times that the driver `handlers` takes, and against /proc/interrupts.
load guest

# handler FUNCTION KIND JQ-FILTER ARGUMENT...
handler() {
    report "[.rows[] | select(.symbol == \"$1\" and .kind == \"$2\")][0] | $3" --interrupts "${@:4}"
}

# takes FUNCTION KIND RUNS MICROSECONDS ARGUMENT...: a run is a little longer than its wait, as it wakes a
# task. Outside hard interrupts it is shorter by the samples that were taken meanwhile, which take up to a tenth.
takes() {
    same "$1 $(handler "$1" "$2" .count "${@:5}")" "$1 $3"
    near "$(handler "$1" "$2" .p50_ns "${@:5}")" "$4 * 1000" "$4 * 100 + 100000"
}

# has_its_samples FUNCTION KIND RUNS ARGUMENT...: each run gains or loses a part of a period, whose standard
# deviation is half a period at most. This allows four of those for the sum.
has_its_samples() {
    local period total
    period=$(report '.events[0].period')
    total=$(handler "$1" "$2" .total_ns "${@:4}")
    near "$(report "[.rows[] | select(.symbol == \"$1\").samples] | add" --inclusive context:hardirq "${@:4}")" \
        "$total / $period" "2 * sqrt($3)"
}

@test "each kind of handler has its exact count and its true time" {
    recorded handlers
    takes busy_interrupt hardirq 100 2000 --until=short
    takes busy_interrupt hardirq 1000 100 --since=short --until=others
    takes busy_hrtimer timer 100 1500
    takes busy_timer timer 20 500
    takes busy_work work 20 500
    takes busy_thread threaded 100 1000
    same "$(handler busy_thread threaded '"\(.device) \(.delays)"')" "edu1 100"
    same "$(report '.counters.lost_handlers' --interrupts)" 0
}

@test "an interrupt's time is taken off the tasklet that it stopped" {
    recorded handlers
    [[ $KERNEL != 5.10 ]] || { has "$(kp report --interrupts)" "cannot be recorded here: tasklet" && return; }
    takes busy_interrupt hardirq 20 1000 --since=nested
    takes interrupted_tasklet tasklet 20 1000
}

@test "hard handlers have their time in samples, and the code that they stopped has not" {
    recorded handlers
    has_its_samples busy_interrupt hardirq 100 --until=short
    has_its_samples busy_interrupt hardirq 1000 --since=short --until=others
    has_its_samples delaying_interrupt hardirq 300
    has_its_samples busy_hrtimer timer 100
    # The one CPU has no more samples than there was time for. Each end of the range may add one.
    holds "$(report '.events[0].cost - 2 * .events[0].period - .duration_ns' --since=short --until=nested) <= 0"
}

@test "udelay() in a handler is led to its line" {
    recorded handlers
    same "$(report '.findings[] | select(.symbol == "settle") | "\(.kind) \(.line) \(.suspect)"' --summary handlers)" \
        "delay $(line_of "$SOURCE/tests/drivers/handlers.c" "the delay's line") true"
    same "$(report '.findings[] | select(.symbol == "busy_interrupt") | "\(.kind) \(.suspect)"' --summary handlers)" "handler true"
}

@test "a threaded handler's samples are its device's" {
    recorded handlers
    same "$(report '[.rows[] | select(.symbol == "busy_thread").device] | join(" ")' -l --by=device)" edu1
}

# grew NAME FROM TO: by how much that interrupt's count, or that interface's of received packets, differs in two files.
grew() {
    awk -v name="$1" '$NF == name { count = $2 - count } $1 == name { count = $3 - count } END { print count }' "$2" "$3"
}

# agrees NAME COUNT: the two bounds are equal, unless something came while a mark was made.
agrees() {
    holds "$(grew "$1" before after) <= $2 && $2 <= $(grew "$1" earlier later)"
}

counts_are_exact() {
    local pair
    for pair in nvme_irq:nvme0q1 e1000_intr:eth0 e1000_intr:eth1; do
        agrees "${pair#*:}" "$(handler "${pair%:*}" hardirq .count --since=begin --until=end "device:${pair#*:}")"
    done
    agrees eth1: "$(handler e1000_clean napi .packets --since=begin --until=end device:eth1)"
}

@test "the counts of e1000 and nvme are those of /proc/interrupts" {
    recorded handlers_real
    counts_are_exact
    holds "$(handler e1000_clean napi .delays device:eth0) >= 1000"
}

@test "e1000's samples are split by card, and divided by the packets of one in another namespace" {
    recorded handlers_real
    same "$(report '[.rows[] | select(.symbol == "e1000_clean").device | select(. != "")] | sort | join(" ")' \
        --inclusive -l --by=device e1000)" "eth0 eth1"
    near "$(handler e1000_clean napi '.total_ns / .cost_per_packet' --since=begin --until=end --per=packet:eth1)" \
        "2 * $(<packets)" 10
}

@test "healthy e1000 and nvme have no suspect handler and no storm" {
    recorded handlers_real
    same "$(report '.findings[] | select(.kind == "storm" or (.kind == "handler" and .suspect)).text' --summary)" ""
}

@test "without BPF, handlers are named, counted and given their samples" {
    recorded handlers_no_bpf
    counts_are_exact
    takes busy_interrupt hardirq 100 2000 --since=known
    takes busy_hrtimer timer 100 1500
    takes busy_work work 20 500
    has_its_samples busy_interrupt hardirq 100 --since=known
    has_its_samples busy_hrtimer timer 100
    has "$(kp report --interrupts)" "handlers are recorded without BPF (--no-bpf)"
}

@test "handlers that find the table or the ring full are counted, and the books balance" {
    recorded handlers_losses
    local lost seen
    for session in table ring; do
        lost=$(report '.counters.lost_handlers' --interrupts session:$session)
        seen=$(report '[.rows[] | select(.kind == "hardirq").count] | add // 0' --interrupts session:$session device:edu0)
        holds "$seen < 200 && $seen + $lost >= 200"
        has "$(kp report --interrupts session:$session)" "handler runs were lost"
    done
    has "$(kp report session:table)" "$(report .counters.lost_handler_samples session:table) samples were not given to a handler"
    has "$(kp doctor --verify 'session:*')" "handlers:"
}

@test "the probes that end a request and note its wake-up are not the handler's time" {
    recorded handlers_probed
    local alone
    alone=$(report '.rows[0].p50_ns' --interrupts nvme session:no-waits)
    # What stays is the kernel's way to four programs, of some 200 instructions each. The handler has 2,800.
    holds "$(report '.rows[0].p50_ns' --interrupts nvme session:waits) < 1.5 * $alone"
    holds "$(report '.rows[0].p50_ns' --interrupts nvme session:waits) > 0.9 * $alone"
}
