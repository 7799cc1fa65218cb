#!/usr/bin/env bats
load guest

# The share of a function's samples that are in a context.
share_in() {
    report "[.rows[] | select(.context == \"$2\").percent] | add // 0" --by=context -i "$1" "${@:3}"
}

@test "a kernel thread's stack runs through two modules into the kernel" {
    recorded stacks
    same "$(kp export --format=folded dpCore --until=traffic | awk '{ print $NF, $0 }' | sort -rn | head -1 |
        grep -o 'kthread;.* ' | sed 's/[^;]*`//g')" "kthread;dp_thread;dp_job_chain;dp_core_scan;memchr_inv "
    run -0 kp report --tree dpNic
    has "$output" dp_job_chain dp_core_scan memchr_inv
    lacks "$output" "[unknown]"
    # How long the scans take depends on the host, but all of it is the job's.
    holds "$(share dp_core_scan --inclusive dpNic --until=traffic) > 0"
    holds "$(share dp_job_chain --inclusive dpNic --until=traffic) >= $(share dp_core_scan --inclusive dpNic --until=traffic)"
}

@test "a stack that ends in a module with no unwind data is not joined to the program's" {
    recorded no_orc
    output=$(kp export --format=folded lifeA)
    has "$output" '[gap];lifeA`lifeA_text'
    same "$(grep -vcE '(\[gap\]|\[cut\]|vmlinux`[^;]*);lifeA`' <<<"$output")" 0
}

@test "a timer's work is softirq, a thread's is kthread, and hiding idle keeps both" {
    recorded stacks
    same "$(share_in dp_timer_work softirq dpNic) $(share_in dp_share_50 kthread dpNic)" "100 100"
    same "$(share_in dp_core_checksum softirq dpCore)" 100
    same_output samples dp_timer_work --no-idle dpNic -- samples dp_timer_work dpNic
    same "$(report '.rows[0].comm' --by=task -i dp_share_50 dpNic)" dpNic
}

@test "softirq work on a CPU whose tick has stopped stays in sight" {
    recorded tickless
    # If the daemon leaves the event stopped, it is throttled for about half of the time or more.
    throttled=$(report '.counters.throttled_ns / .duration_ns')
    holds "$throttled > 0 && $throttled < 0.4"
    # It works 2 ms in every 7, and what was throttled may have been all work or none.
    near "$(share dp_tickless_work cpu:1)" "100 * 2 / 7" \
        "100 * $throttled * 2 / 7 + 3 * sqrt(100 * 2 / 7 * 100 * 5 / 7 / $(total cpu:1))"
}

@test "--boundary lists the ways into the driver and out of it" {
    recorded stacks
    local poller=__napi_poll
    [[ $KERNEL != 5.10 ]] || poller=net_rx_action
    has "$(kp report --boundary dpNic | awk '{ print $3, $5, $6 }')" "entry dp_timer_work call_timer_fn" \
        "entry dp_poll $poller" "exit dp_core_scan dp_job_chain" "exit dp_core_checksum dp_receive"
}

@test "a driver can set a mark, pause and resume, and needs no symbol for it" {
    recorded stacks
    same "$(report '[.rows[].symbol | select(startswith("dp_share"))] | join(" ")' -l --since='from the driver' dpNic)" \
        "dp_share_50 dp_share_20"
    run -0 nm -u "$DRIVERS/dpNic.ko"
    has "$output" register_netdev
    lacks "$output" kprof
}

@test "the known hot line comes first in text, in cold code and in init" {
    recorded parts
    for part in text:text "unlikely:cold code" init:init; do
        same "$(kp annotate --format=json -i "lifeA_${part%:*}" lifeA | jq -r '.rows[0].line')" \
            "$(line_of "$SOURCE/tests/drivers/life.h" "the hot line in ${part#*:}")"
    done
}

@test "inlined code shows the helper's line and the driver's" {
    recorded start_first
    same "$(report '.rows[0] | "\(.line) \(.inlined)"' --by=line -i dp_share_20 dpNic)" \
        "$(line_of "$SOURCE/tests/drivers/dpNic_main.c" "the inlining line") $(line_of "$SOURCE/tests/drivers/dp.h" "helper's hot line")"
    has "$(kp annotate -s dpNic)" "the inlining line" dp_inlined_helper
}

@test "lines and instructions add up to each function's total" {
    recorded stacks
    local total
    total=$(total dpNic)
    holds "$total > 500"
    same "$(report '[.rows[].samples] | add' --by=line dpNic)" "$total"
    for view in -s -a; do
        same "$(kp annotate $view -t 0 dpNic | awk '/^ *[0-9]+ +[0-9.e-]+ :/ { sum += $1 } END { print sum }')" "$total"
    done
}

@test "assembly names call targets through relocations, and keeps sections apart" {
    recorded stacks
    has "$(kp annotate -a --whole -i dp_send_frame dpNic)" "<__netdev_alloc_skb>" "dev_queue_xmit>"
    recorded parts
    has "$(kp annotate -a --whole -i lifeA_init lifeA)" "lifeA .init.text" "<lifeA_text>" "<lifeA_unlikely>"
}

@test "every sampled address has the line that llvm-addr2line gives" {
    recorded stacks
    lines_agree "$DRIVERS/dpNic.ko" dpNic
    recorded parts
    lines_agree "$DRIVERS/lifeA.ko" lifeA
}

@test "an archive gives the same reports with its session gone and a decoy at hand" {
    recorded stacks
    cd "$BATS_TEST_TMPDIR"
    kp archive --sources -o all.kpa 2>/dev/null
    cp "$DRIVERS/slower/dpNic.ko" .
    for view in -l -dg --tree -c; do
        same_output kp_report --session-dir=nowhere -n $view archive:all.kpa dpNic -- kp report -n $view dpNic
    done
    kp_annotate -sa archive:all.kpa dpNic >archived
    kp annotate -sa dpNic >direct
    has "$(<archived)" "<dp_timer_work>" DP_SPIN
    same_output tail -n +3 archived -- tail -n +3 direct
    has "$(tar -tf all.kpa)" module.ko /sources/
}

@test "a sample inside an instruction goes to that instruction, marked" {
    recorded stacks
    DIR=$BATS_TEST_TMPDIR/session
    start=$((16#$(nm "$DRIVERS/dpNic.ko" | awk '$3 == "dp_share_50" { print $1 }')))
    printf 'kernel k\nload dpNic %s 0\nplace inside %d\nsample 7 inside\nwait 1000\n' "$DRIVERS/dpNic.ko" $((start + 2)) | replay "$DIR"
    has "$(kp annotate -a "$DRIVERS/dpNic.ko" | grep -F '7 100.000 :')" "[patched]"
}
