#!/usr/bin/env bats
# Real built-in drivers: Debian's by the vmlinux of its debug package, and those of the kernel kasan by
# its modules.builtin.ranges.
load ../guest/guest

setup_file() {
    ROOT=$("$SOURCE/tests/guest/fetch" 6.1 debug)/debug
    TREE=$("$SOURCE/tests/guest/fetch" kasan)/linux
    export ROOT TREE RESULTS=$BUILD/guest/builtin XDG_CACHE_HOME=$BATS_FILE_TMPDIR
    mkdir -p "$RESULTS"
    "$SOURCE/tests/guest/record" 6.1 "$BUILD" "$RESULTS" builtin_debug
    "$SOURCE/tests/guest/boot" kasan "$BUILD" "$BATS_FILE_TMPDIR" "$RESULTS" "$SOURCE/tests/guest/cases/builtin_ranges.sh"
}

# functions ARGUMENT...: those that are on any stack, with their samples.
functions() {
    report '.rows[] | "\(.symbol) \(.samples)"' --inclusive "$@" 2>/dev/null
}

@test "the serial port's interrupts are those of /proc/interrupts, and its folder has samples" {
    recorded builtin_debug
    holds "$(report '.rows[] | select(.device == "ttyS1").count' --interrupts source:drivers/tty/serial/8250/ --root="$ROOT") \
        >= $(awk '/ttyS1/ { print $2 + $3 }' after)"
    has "$(report '.rows[].source' --by=source context:hardirq --root="$ROOT")" drivers/tty/serial/8250/ drivers/net/ethernet/intel/e1000/
    refused 1 "from several files" source:drivers/tty/serial/8250/ -- kp report 8250 --root="$ROOT"
}

@test "rtc_cmos has its lines, its waits and its allocations" {
    recorded builtin_debug
    has "$(kp report --irqs-off rtc_cmos --root="$ROOT")" rtc-cmos.c:
    has "$(kp report --waits rtc_cmos --root="$ROOT")" cmos_do_probe
    has "$(kp report --memory rtc_cmos --root="$ROOT")" cmos_do_probe
    lacks "$(kp report --summary rtc_cmos --root="$ROOT")" --driver
    has "$(kp annotate -sa --irqs-off rtc_cmos --root="$ROOT" 2>&1)" "<cmos_read_time>"
}

@test "a built-in driver has its requests" {
    recorded builtin_debug
    has "$(kp report --requests source:drivers/tty/serial/8250/ --root="$ROOT")" serial8250_probe
}

@test "kp_calls traces a name and a folder" {
    recorded builtin_debug
    same "$(jq -r '.rows[] | select(.symbol == "cmos_read_time") | "\(.image) \(.calls)"' calls.json)" "rtc_cmos 25"
    has "$(<serial-calls)" serial8250_tx_chars serial8250_do_startup
}

@test "modules.builtin.ranges, which the session has kept, agrees with the debug info" {
    recorded builtin_ranges
    known_shares dp_share dpNic
    same "$(functions dpNic)" "$(functions 'source:dpNic_*.c' -p "$TREE")"
    same "$(functions dpCore)" "$(functions source:dpCore.c -p "$TREE")"
    same "$(functions 8250 8250_base)" "$(functions source:drivers/tty/serial/8250/ -p "$TREE")"
}

@test "so does the build tree" {
    recorded builtin_ranges
    wanted=$(functions 8250 dpNic)
    cp -r session "$BATS_TEST_TMPDIR"
    DIR=$BATS_TEST_TMPDIR/session
    rm "$DIR"/images/*/symbols
    mkdir "$BATS_TEST_TMPDIR/tree"
    cd "$BATS_TEST_TMPDIR/tree"
    ln -s "$TREE"/{vmlinux,drivers,modules.builtin} .
    has "$(kp report dpNic 2>&1)" drivers/kprof/dpNic_main.c drivers/kprof/dpNic_net.c
    same "$(functions 8250 dpNic)" "$wanted"
}

@test "kp_top, kp_calls and --image take a name from modules.builtin.ranges" {
    recorded builtin_ranges
    has "$(<top)" dp_share_50
    same "$(jq '.rows[] | select(.symbol == "dp_share_50").calls' calls.json)" 10
    DIR=$PWD/filtered
    same "$(report '.events[0].samples' --tree dpNic)" "$(report .counters.stored dpNic)"
}
