#!/usr/bin/env bats
load guest

@test "kp_record --pid takes a kernel thread, and --image-path keeps a module that was loaded before" {
    recorded obstacles
    DIR=thread
    same "$(report '[.rows[].comm] | unique[]' --by=task)" dpNic
    zstd -dc "thread/images/$(report '.rows[0].build_id' dpNic)/module.ko" | cmp "$DRIVERS/dpNic.ko" -
}

@test "hidden addresses do not stop the daemon, and get no names" {
    recorded obstacles
    DIR=hidden
    has "$(<hidden-notes) $(<hidden-doctor)" "hides its addresses" "PROBLEM kptr_restrict"
    same "$(report '[.rows[].image] | join(" ")' comm:dpNic)" "[unknown]"
}

@test "with no BTF it falls back, and says what is lost" {
    recorded obstacles
    export DIR=no-btf
    has "$(kp report -l dpNic)" "has no BTF" "init code" dp_share_50
}

@test "a rate that the kernel throttles is backed off, and the estimates are then right" {
    recorded obstacles
    has "$(kp report)" "throttled sampling for" "was doubled"
    # 200 rounds of 8 to 12 ms come to 2 s, with a standard error of 16 ms. Four of the total's.
    near "$(report '.rows[0].cost' --cost --since=settled dpNic)" 2e9 "4 * sqrt(16e6^2 + 2e9^2 / $(total --since=settled dpNic))"
}

@test "when the clock is set back, a new session follows it and the old one is kept" {
    recorded obstacles
    export DIR=clock
    holds "$(end_of_samples) < $(<clock-at-stop) + 1"
    has "$(kp report)" "the clock was set back"
    holds "$(samples dp_job_chain --inclusive dpNic) > 0 && $(samples dp_share_50 --inclusive dpNic) == 0"
    holds "$(samples dp_share_50 dpNic 'session:before-*') > 0"
    kp doctor --verify 'session:*'
}
