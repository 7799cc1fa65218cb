#!/usr/bin/env bats
load guest

@test "a kernel panic loses nothing confirmed and one flush interval at most, and the next start carries on" {
    recorded after_panic
    has "$(<../console)" "Kernel panic - not syncing: sysrq"

    DIR=as-found
    kp doctor --verify
    confirmed=$(jq '.rows[] | select(.symbol == "dp_share_50").samples' ../confirmed.json)
    same "$(samples dp_share_50 dpNic)" "$confirmed"
    holds "$(samples dp_job_chain --inclusive dpNic) > 1000"
    # The flush interval, and a write that may have been under way. The dump was over 7 s before.
    holds "$(<../panic-time) - $(end_of_samples) <= 4 + 2"
    has "$(kp report --summary dpNic)" "a run ended in a panic or a kill"

    export DIR=session
    kp doctor --verify
    holds "$(samples dp_share_50 dpNic) > $confirmed"
}
