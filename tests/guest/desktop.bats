#!/usr/bin/env bats
# Recorded from this machine with --on, through dropbear, on a guest that is set up as a small board.
load guest

@test "a board's recorder is one static file of at most 2 MB" {
    recorded desktop
    holds "$(stat -c %s "$BUILD/$KERNEL/recorders/kprof-recorder-$KERNEL") <= 2000000"
    lacks "$(readelf -lS "$BUILD/$KERNEL"/{recorders/kprof-recorder-"$KERNEL",recorder/whole})" INTERP DYNAMIC .symtab
}

@test "a module that is stripped on the board has its functions and lines from the desktop's build tree" {
    recorded desktop
    lacks "$(readelf -sS ../desktop.boot/files/drivers/dpNic.ko)" dp_share_50 .debug_line
    has "$(<said)" dp_share_50
    known_shares dp_share dpNic -i 'dp_share_*'
    same "$(report '.rows[0].line' --by=line dpNic)" "$(line_of "$SOURCE/tests/drivers/dpNic_main.c" "/* the hot line */")"
    same "$(report '.rows[0] | "\(.kind) \(.symbol) \(.count)"' --interrupts dpNic)" "timer dp_timer_work 80"
    kp doctor --verify
}

@test "a board whose clock is in 1970 records by the desktop's" {
    recorded desktop
    same "$(<year)" 1970
    holds "$(end_of_samples) > $(<begun-at) && $(end_of_samples) < $(<ended-at) + 2"
}

@test "kp_calls counts exactly on a board, and the result is kept here" {
    recorded desktop
    same "$(jq -r '.rows[] | select(.symbol == "dp_core_checksum").calls' calls.json)" 500
    same "$(jq -r .tracer calls.json)" "$([[ $KERNEL == armhf ]] && echo kprobes || echo function_graph)"
    has "$(kp calls --show dpCore)" dp_core_checksum
}

@test "kp_start, kp_top, kp_dump and kp_stop follow the e1000 that carries the link" {
    recorded desktop
    export DIR=$PWD/e1000
    has "$(<top)" e1000_
    holds "$(report '[.rows[] | select(.symbol == "e1000_clean").count] | add' --interrupts e1000) > 10"
    has "$(kp report --summary e1000)" e1000_
    kp doctor --verify
}

@test "nothing is left on a board, also when the link breaks in the middle of a trace" {
    recorded desktop
    diff before after
    same "$(<cut-status)" 1
    diff before after-cut
}

@test "a panic of the board keeps all that had been committed" {
    recorded desktop
    export DIR=$PWD/panic
    has "$(<../desktop.boot/console)" "Kernel panic"
    same "$(<panic-status)" 1
    has "$(<panic-said)" "what was recorded until"
    holds "$(total dpNic) >= $(jq '.events[0].samples' before-panic.json) && $(total dpNic) > 0"
    has "$(kp report -l dpNic)" "the recording ends early" dp_share_
    kp doctor --verify
}
