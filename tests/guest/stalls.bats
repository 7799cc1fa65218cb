#!/usr/bin/env bats
# Each trigger of a stall, in a real kernel: see tests/drivers/stalling.c.
load guest

line() {
    line_of "$SOURCE/tests/drivers/stalling.c" "$1"
}

# of KIND FILTER: of the longest stall of that kind.
of() {
    report "[.stalls[] | select(.kind == \"$1\")][0] | $2" --stalls stalling
}

@test "a wait for a mutex is followed through its holder and a work item to the line that slept" {
    recorded stalls
    story='[.stalls[] | select(.symbol == "stalling_send")][0]'
    same "$(report "$story"' | .steps[] | select(.what | test(" waited .* called by ")) | "\(.depth) \(.line)"' --stalls stalling)" \
        "0 $(line "the victim's wait")
1 $(line "the holder's wait")
2 $(line "the cause")"
    same "$(report "$story | .steps | max_by(.ns).line" --stalls stalling)" "$(line "the cause")"
}

@test "a handler far above its usual time names its udelay(), though it kept the timer late" {
    recorded stalls
    same "$(report '.stalls[] | select(.symbol == "stalling_tick") | .steps[0].line' --stalls stalling)" "$(line "the busy wait")"
}

@test "a WARN, a hung task and a transmit timeout are kept, with their lines and starts" {
    recorded stalls
    same "$(of warning '.steps[-1].line')" "$(line "the warning")"
    same "$(of hung-task '.steps[0].line')" "$(line "the hang")"
    holds "$(of hung-task .elapsed_ns) >= 1e9"
    same "$(of transmit-timeout '"\(.device) \(.steps[0].symbol) \(.steps[-1].symbol)"')" "stall0 stalling_xmit stalling_timeout"
    holds "$(of transmit-timeout .elapsed_ns) >= 5e8"
}

@test "a driver and kp_control take snapshots, and the steps of every stall cover it" {
    recorded stalls
    same "$(report '[.stalls[] | select(.kind == "snapshot").operation] | sort | join(", ")' --stalls)" "by-hand, from the driver"
    same "$(report '[.stalls[] | .elapsed_ns == ([.steps[].ns] | add)] | all' --stalls)" true
    kp doctor --verify
}

@test "the kernel's warnings are marks, one for each report" {
    recorded stalls
    marks=$(kp export --format=html | page_data | jq -r '.moments[] | select(.kind == "mark").text')
    same "$(grep -c 'stalling: planted\|WARNING.*stalling_warn' <<<"$marks")" 1
    has "$marks" "kernel: INFO: task"
    lacks "$marks" "Call Trace" taint
}
