#!/usr/bin/env bats
load ../guest/guest

setup_file() {
    export RESULTS=$BUILD/guest/overflow
    "$SOURCE/tests/guest/record" 6.12 "$BUILD" "$RESULTS" overflow
}

@test "when module events overflow, nothing is misnamed, and lasting modules are found again" {
    recorded overflow
    has "$(kp report)" "module events were lost" "too fast"
    holds "$(report .counters.lost_module_events) > 0"
    same "$(misnamed 'comm:life*')" 0
    known_shares dp_share dpNic --since=afterwards
}
