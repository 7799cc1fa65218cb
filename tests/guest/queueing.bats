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
    same "$(row queueing_use '.woken_by | map("\(.symbol) \(.waits)") | join(", ")')" "queueing_hog 8"
}

@test "a wait that is reached by a tail call keeps its kind and its line" {
    recorded queueing
    same "$(row queueing_take '"\(.kind) \(.waits) \(.woken_by[0].symbol) \(.line)"')" \
        "mutex 3 queueing_hold $(line_of "$SOURCE/tests/drivers/queueing.c" "the jump to the lock")"
    same "$(row queueing_await .kind)" completion
}
