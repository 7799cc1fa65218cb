#!/usr/bin/env bats
# Debian's own built-in drivers, with no vmlinux. tests/full/builtin.bats has them with one.
load guest

@test "--driver records a built-in function's allocations and work items, and no others of the kernel's" {
    recorded builtin
    same "$(report '[.rows[] | "\(.symbol) \(.allocations)"] | join(", ")' --memory function:alloc_tty_struct)" \
        "alloc_tty_struct 40"
    has "$(report '[.rows[] | "\(.kind) \(.symbol)"] | join(", ")' --interrupts 'function:rtc_timer_do_work')" "work rtc_timer_do_work"
    lacks "$(kp report --memory function:alloc_tty_struct)" "not recorded"
    has "$(kp report --memory function:alloc_pid 2>&1)" "its allocations and its DMA mappings were not recorded" --driver=function:alloc_pid
}

@test "kp_calls counts the calls of built-in functions exactly" {
    recorded builtin
    same "$(jq -r '.rows[] | select(.symbol == "cmos_read_time") | "\(.calls) \(.callers[0].symbol)"' calls.json)" "25 __rtc_read_time"
}

@test "a driver whose ranges are unknown is called built in, before any load is run" {
    recorded builtin
    [[ ! -e ran ]]
    has "$(<refusals)" "rtc_cmos is built into the kernel" "the whole kernel is too much" "the kernel's core"
    refused 1 "rtc_cmos is built into the kernel" vmlinux function: -- kp report rtc_cmos
}
