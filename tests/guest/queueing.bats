#!/usr/bin/env bats
# Waits whose waker is not their cause, and waits that leave little on the stack.
load guest

# row FUNCTION JQ-FILTER: from the function's heaviest row.
row() {
    report "[.rows[] | select(.symbol == \"$1\")][0] | $2" --waits queueing
}

@test "tasks that queue for a mutex waited for its long holder, and not for each other" {
    recorded queueing
    lacks "$(kp report --waits queueing)" "without BPF"
    same "$(row queueing_use '.woken_by | map("\(.symbol) \(.waits)") | join(", ")')" "queueing_hog 8, queueing_use 0"
    same "$(row queueing_use '[.woken_by[].total_ns] | add')" "$(row queueing_use .total_ns)"
    holds "$(row queueing_use '.woken_by[0].total_ns / .total_ns') > 0.95"
}

@test "a wait that is reached by a tail call keeps its kind and its line" {
    recorded queueing
    same "$(row queueing_take '"\(.kind) \(.waits) \(.woken_by[0].symbol) \(.line)"')" \
        "mutex 3 queueing_hold $(line_of "$SOURCE/tests/drivers/queueing.c" "the jump to the lock")"
    same "$(row queueing_await .kind)" completion
}

@test "a work item that ends by jumping to a sleep is charged with it" {
    recorded queueing
    same "$(row queueing_sleep '"\(.kind) \(.waits) \(.line)"')" \
        "sleep 2 $(line_of "$SOURCE/tests/drivers/queueing.c" "the jump to the sleep")"
}

@test "flushes and RCU are named, with the work item" {
    recorded queueing
    same "$(row queueing_flush '"\(.kind) \(.woken_by[0].symbol)"')" "flush_work queueing_sleep"
    same "$(row queueing_drain '"\(.kind) \(.woken_by[0].symbol)"')" "flush_workqueue queueing_sleep"
    same "$(row queueing_synchronize .kind)" RCU
}

@test "a chain of waits is one finding" {
    recorded queueing
    has "$(report '.findings[] | select(.symbol == "queueing_sleep" and .kind == "wait").text' --summary queueing)" \
        "held up queueing_flush" "flush_work, and so queueing_follow" "for a mutex"
    same "$(report '[.findings[] | select(.symbol | test("flush|follow|drain"))] | length' --summary queueing)" 0
}

# work_in CONTEXT: the work items that ran there, and those that were queued for it.
work_in() {
    report '[.rows[] | select(.kind == "work").symbol] | join(" ")' --interrupts "context:$1" queueing
    report '[.queue_delays[].symbol] | join(" ")' --waits "context:$1" queueing
}

@test "a BH work item runs in a softirq, and the others in a thread" {
    recorded queueing
    [[ $KERNEL != 6.1 ]] || { has "$(work_in kthread)" queueing_answer && return; }
    # shellcheck disable=SC2034 # `report` reads it
    for DIR in "$PWD/session" "$PWD/without-bpf"; do
        same "$(work_in softirq)" $'queueing_answer\nqueueing_answer'
        same "$(work_in kthread)" $'queueing_sleep\nqueueing_sleep'
    done
}
