#!/usr/bin/env bats
# Debian's own drivers are loaded, used and unloaded under --memory, and none is accused of a leak.
load ../guest/guest

# sweep KERNEL
sweep() {
    local session used=0
    export RESULTS=$BUILD/guest/memory_sweep/$1
    "$SOURCE/tests/guest/record" "$1" "$BUILD" "$RESULTS" memory_sweep
    recorded memory_sweep
    for session in "$DIR"/samples/*; do
        session=${session##*/}
        same "$session $(report '[(.rows[], .dma_mappings[]) | select(.leaked_bytes > 0).symbol] | join(" ")' \
            --memory -t 0 "session:$session")" "$session "
        [[ $session == current ]] || grep -sqx "$session" unused || used=$((used + 1))
    done
    holds "$used >= 10"
}

@test "no driver of Linux 6.1 is accused of a leak" {
    sweep 6.1
}

@test "no driver of Linux 6.12 is accused of a leak" {
    sweep 6.12
}

@test "no driver of the newest kernel is accused of a leak" {
    sweep newest
}

@test "each way to leak is found on the newest kernel too" {
    "$SOURCE/tests/guest/record" newest "$BUILD" "$BUILD/guest/memory_sweep/ways" memory
    "$SOURCE/tests/guest/judge" newest "$BUILD" "$BUILD/guest/memory_sweep/ways" memory
}
