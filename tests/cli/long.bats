#!/usr/bin/env bats
# Rollups and seek points make a long session quick to read, and change no answer.
load cli
load replayed

START=1800000000

# Three segments of 10 flushes and 300 s each. The first two have rollups.
record_long_session() {
    awk 'BEGIN {
        srand(1)
        print "kernel kthread handle_softirqs mutex_lock kmalloc _raw_spin_unlock_irqrestore copy"
        print "load dpNic 1 0 dp_poll dp_xmit dp_init\ntraffic eth0 1000"
        for (second = 1; second <= 900; second++) {
            print "task", 100 + second % 3, "worker" second % 3 "\ncpu", second % 2
            print "sample", 1 + int(rand() * 9), "dp_poll handle_softirqs"
            print "sample", 1 + int(rand() * 5), "copy dp_xmit kthread"
            print "irqs-off 1", 2 + second % 4, "_raw_spin_unlock_irqrestore dp_xmit kthread"
            print "allocate", 4096 + second, 64 * (1 + second % 5), "kmalloc dp_init kthread"
            if (second % 7 == 0) print "free", 4096 + int(second / 2)
            print "wait 1000\nwaited", 100 + int(rand() * 5000), "uninterruptible mutex_lock dp_xmit kthread by dp_poll"
            if (second == 150 || second == 750) print "mark", second == 150 ? "early" : "late"
            if (second % 30 == 0) print second % 300 || second == 900 ? "flush" : "segment"
        } }' | replay "$1" $START
}

setup_file() {
    PATH=$BUILD/tests/helpers:$PATH record_long_session "$BATS_FILE_TMPDIR/long"
}

copy_session() {
    mkdir -p "$DIR"
    cp -r "$BATS_FILE_TMPDIR/long/." "$DIR"
    ROLLUPS=("$DIR"/samples/current/rollup.*)
    same ${#ROLLUPS[@]} 2
}

at() {
    date -d "@$((START + $1))" '+%F %T'
}

all_reports() {
    local view
    for view in -l -c --tree=callers --by=context --by=task,cpu,symbol "-l comm:worker1" "-c cpu:1" "--inclusive dpNic" \
        --waits --wall --irqs-off --memory --summary "-l --since=early" "--memory --until=late"; do
        # shellcheck disable=SC2086
        kp report $view --format=json
    done
}

@test "reports are the same from rollups, without them, and with damaged ones" {
    copy_session
    all_reports >with
    rm "${ROLLUPS[0]}"
    # The first block of sums. The table of contents, at the end, stays sound.
    printf XXXX | dd of="${ROLLUPS[1]}" bs=1 seek=60 conv=notrunc status=none
    all_reports >damaged 2>warnings
    cmp with damaged
    same "$(grep -c warning warnings)" 0
    rm "${ROLLUPS[1]}"
    all_reports | cmp with -
}

@test "a whole report reads the rollups in place of their segments, and a part of one the files" {
    copy_session
    kp report -c >right
    kp report --waits >waits
    rm "$DIR"/samples/current/{kernel,modules,other}/*.s1.kps
    kp report -c | cmp right -
    kp report --waits | cmp waits -
    kp report --since="$(at 400)" 2>warnings >/dev/null
    grep -q 's1.kps: cannot open it' warnings
}

@test "the summary has its own sums, without the programs that call the kernel" {
    cc -O0 -no-pie -x c -o caller - <<<'int main(void) {}'
    awk -v file="$PWD/caller" 'BEGIN {
        print "load dpNic 1 0 dp_xmit\nexec 100 caller"
        for (i = 0; i < 9000; i++) sites = sites " site" i " " int(rand() * 1e8)
        print "map 0", file, file sites
        for (second = 0; second < 900; second++) {
            for (i = 0; i < 10; i++) print "sample 20 dp_xmit vfs_read site" second * 10 + i
            print "wait 1000"
            if (second % 300 == 299) print second == 899 ? "flush" : "segment"
            else if (second % 30 == 29) print "flush"
        } }' | replay_programs
    kp report --summary --format=json dpNic >right 2>/dev/null
    same "$(jq '.findings[0].symbol' right)" '"dp_xmit"'
    rm "$DIR"/samples/current/modules/*.s1.kps
    kp report --summary --format=json dpNic 2>/dev/null | cmp right -
    # Whole stacks are too many here to be worth a rollup.
    has "$(kp report -c dpNic 2>&1)" 's1.kps: cannot open it'
}

@test "a quiet machine's rollups keep time, for a diff, a time range and the page" {
    awk 'BEGIN {
        print "kernel kthread copy\nload dpNic 1 0 dp_poll dp_xmit"
        for (second = 1; second <= 450; second++) {
            print "task", 100 + second % 2, "worker" second % 2
            print "sample", 1 + second % 3, "copy dp_xmit kthread\nsample", 1 + int(second / 100), "dp_poll kthread\nwait 1000"
            print second % 150 || second == 450 ? "flush" : "segment"
        } }' | replay "$DIR" $START
    answers() {
        kp diff --format=json '{' "until:$(at 200)" '}' '{' "since:$(at 200)" '}'
        kp report -c --since="$(at 170)" --until="$(at 230)" --format=json comm:worker1
        kp export --format=html | page_data
    }
    mkdir aside
    mv "$DIR"/samples/current/rollup.* aside
    answers >from-files
    mv aside/* "$DIR/samples/current"
    rm "$DIR"/samples/current/{kernel,modules}/*.s1.kps
    answers | cmp from-files -
}

@test "kp_doctor finds a damaged or missing rollup, and makes it anew" {
    copy_session
    kp report -c >right
    rm "${ROLLUPS[0]}"
    printf XXXX | dd of="${ROLLUPS[1]}" bs=1 seek=60 conv=notrunc status=none
    run -1 kp doctor --verify
    [[ $output == *"${ROLLUPS[0]##*/}: it is missing"*"${ROLLUPS[1]##*/}: damaged block"* ]]
    kp doctor --repair
    kp doctor --verify
    rm "$DIR"/samples/current/{kernel,modules}/*.s1.kps
    kp report -c | cmp right -
}

@test "a rollup does not bring back what a repair has given up" {
    copy_session
    rm "$DIR"/samples/current/modules/*.s1.kps
    kp doctor --repair
    same "$(report '.events[0].samples')" "$(report '[.rows[].samples] | add' --by=time)"
    holds "$(report '.counters.stored - .events[0].samples') >= 300"
}

@test "a report on the last minute reads nothing that is minutes older" {
    local file
    copy_session
    report '[.rows[] | select(.time_ns >= 1800000840e9) | .samples] | add' --by=time >right
    rm "$DIR"/samples/current/{journal,journal.s1,*/*.s1.kps}
    for file in "$DIR"/samples/current/{journal.s2,*/*.s2.kps}; do
        printf XXXX | dd of="$file" bs=1 seek=60 conv=notrunc status=none
    done
    kp report --since="$(at 840)" --format=json >last.json 2>warnings
    same "$(jq -c '[.events[0].samples, .duration_ns]' last.json)" "[$(<right),60000000000]"
    same "$(<warnings)" ""
}

@test "an archive has the rollups" {
    copy_session
    kp archive -o long.kpa
    kp doctor --verify archive:long.kpa
    same "$(tar tf long.kpa | grep -c rollup)" 2
}
