#!/usr/bin/env bats
# page.py has the checks. Each runs in both browsers, unless BROWSERS names one.
load ../cli/cli
load everything

# check NAME: of page.html.
check() {
    mkdir -p "$BUILD/test-logs"
    SCREENSHOTS=$BUILD/test-logs /usr/bin/python3 -B "$BATS_TEST_DIRNAME/page.py" "${BROWSERS:-chromium,firefox}" "$1" page.html
}

# check_replayed NAME [WORD]...: of an export of page.replay.
check_replayed() {
    replay "$DIR" <"$BATS_TEST_DIRNAME/page.replay"
    kp export -o page.html "${@:2}"
    check "$1"
}

# from_guest CASE: from GUEST_RESULTS, where a guest's suite has just run, or else from one boot for all.
from_guest() {
    local guest=${GUEST_RESULTS:-$BATS_FILE_TMPDIR/guest}
    [[ -d $guest ]] || "$SOURCE/tests/guest/record" 6.1 "$BUILD" "$guest" stacks calls_slow stalls
    DIR=$guest/$1/session
}

@test "the page opens on the summary and the driver's work, not on idle" {
    check_replayed opening
}

@test "a drag between two marks gives the counts of --since and --until" {
    check_replayed time_range
}

@test "a zoom follows the time range" {
    check_replayed zoom
}

@test "Back and the address give the same view" {
    check_replayed address
}

@test "context, task and binary select what their tags do" {
    check_replayed filters
}

@test "each event has its own figures" {
    replay "$DIR" 1700000000 <<<$'kernel fault other\nevent page-faults\nsample 7 fault other\nwait 1000'
    check_replayed events
}

@test "callers and callees are those of kp_report -c" {
    check_replayed callers
}

@test "a search gives the share with callees, and is readable in both themes" {
    check_replayed search
}

@test "an export of a selection says so, and has the commands' notes" {
    replay "$DIR" 1700000000 <<<$'kernel work\nload dpNic 2 0 dp_old\nsample 5 dp_old\nwait 1000'
    check_replayed selection dpNic comm:sender --until=walking
}

@test "the keyboard reaches everything" {
    check_replayed keyboard
}

@test "the page fits a phone, and takes a finger" {
    check_replayed phone
}

@test "waits, interrupts off and memory are those of kp_report, also in a range" {
    local lock='uninterruptible schedule mutex_lock dp_ioctl sys_ioctl by try_to_wake_up mutex_unlock dp_hold kthread' round
    {
        echo kernel schedule mutex_lock mutex_unlock try_to_wake_up msleep kthread sys_ioctl _raw_spin_unlock_irqrestore __kmalloc
        printf '%s\n' 'load dpNic 1 0 dp_ioctl dp_hold dp_reset dp_work dp_locked dp_open dp_probe' 'task 100 sender'
        for round in 1 2 3; do
            printf '%s\n' 'wait 600' 'sample 50 dp_hold kthread' "waited $((90000 / round)) $lock" "waited 10000 $lock" \
                'waited 20000 uninterruptible schedule msleep dp_reset sys_ioctl' "queued $((7000 * round)) work dp_work" \
                "irqs-off $round $((40 / round)) _raw_spin_unlock_irqrestore dp_locked kthread" \
                "allocate ${round}000 4096 __kmalloc dp_open sys_ioctl" "allocate ${round}500 $((round * 100)) __kmalloc dp_probe sys_ioctl" \
                'wait 700' "free ${round}000"
            ((round > 1)) || echo mark later
        done
        printf '%s\n' 'unload 0' 'wait 1000'
    } | replay "$DIR"
    kp export -o page.html dpNic
    check measures
}

@test "a driver that is picked gets the waits that it ended, and holders have their shares across a flush" {
    replay "$DIR" <<'END'
kernel schedule io_schedule mutex_lock mutex_unlock vfs_read asm_common_interrupt
load dpNic 1 0 dp_irq dp_send dp_hog dp_brief
task 100 reader
wait 1000
waited 500000 io io_schedule vfs_read by dp_irq asm_common_interrupt
wait 300
waited 300000 uninterruptible mutex_lock dp_brief by mutex_unlock dp_hog lock=1 runnable=0
task 101 second
waited 250000 uninterruptible mutex_lock dp_send runnable=0
flush
wait 200
waited 450000 uninterruptible mutex_lock dp_send by mutex_unlock dp_brief lock=1 since=200000 runnable=0
wait 500
END
    kp export --waits -o page.html
    BROWSERS=chromium check causes
}

# The figures do not depend on the browser, so one will do.
@test "every command that the page shows prints its figures, with and without a driver" {
    replay_everything
    for driver in "" dpNic; do
        kp export --wall -o page.html $driver
        BROWSERS=chromium check pasted
    done
}

@test "a lock's holder and each finding lead to their lines, which are marked" {
    replay_everything
    kp export -o page.html dpNic
    check links
}

@test "Back undoes each step, a search shows its match, and panes resize" {
    replay_everything
    kp export -o page.html
    check handling
}

@test "what was not recorded says how to record it" {
    check_replayed unrecorded
}

@test "kp_diff's flame graph has the costs and verdicts of its table" {
    awk 'BEGIN {
        print "kernel work memcpy"
        for (build = 1; build <= 2; build++) {
            print "load dpNic", build, 0, build == 1 ? "dp_same dp_copy.isra.0 dp_gone" : "dp_copy dp_same"
            for (second = 0; second < 10; second++) {
                copy = build == 1 ? "dp_copy.isra.0" : "dp_copy"
                print "sample 400 dp_same work\nsample 100", copy, "work\nsample", 300 * build, "memcpy", copy, "work"
                print build == 1 ? "sample 150 dp_gone work\n" : "", "wait 1000"
            }
            print "unload 0"
        }
    }' | replay "$DIR"
    kp diff --format=html -o page.html dpNic
    check comparison
    kp diff --format=html -o page.html dpNic --inclusive -e dp_copy,memcpy
    check filtered_comparison
}

@test "a function's source has the figures of the selection, with its hottest line in sight" {
    from_guest stacks
    kp export -o page.html dpNic
    check source
}

@test "a source file that is not the one built is said to be so" {
    printf '%s\n' 'int dp_sum(int n)' '{' '    return n * n;' '}' >dpNic.c
    cc -O1 -g -c dpNic.c
    ld -r --build-id -o dpNic.ko dpNic.o
    printf '%s\n' 'kernel work' "load dpNic $PWD/dpNic.ko 0" 'place dp_sum 0' 'sample 5 dp_sum work' 'wait 1000' | replay "$DIR"
    seq 40 | cat - dpNic.c >edited.c
    mv edited.c dpNic.c
    kp export -o page.html dpNic.ko
    check changed_source
}

@test "a stall has kp_report's steps, its lanes, and the source of a step that is clicked" {
    from_guest stalls
    kp export -o page.html stalling
    check stalls
}

@test "a stall opens on its cause, also if that began before the victim's wait" {
    printf '%s\n' 'kernel sys_read mutex_lock mutex_unlock msleep process_timeout' 'load dpNic a1 0 dp_write dp_config dp_reset' \
        'rings real 70000' 'task 90 tool' 'sample 1 dp_write' 'wait 2000' 'switch uninterruptible 100 reader' 'pass 1000' \
        'switch uninterruptible 0 swapper' 'pass 53000' 'enter timer process_timeout' 'wake 90' 'leave timer process_timeout' \
        'pass 6000' 'switch preempted 90 tool' 'waited 60000 uninterruptible msleep dp_reset dp_config sys_read by process_timeout' \
        'pass 4000' 'wake 100' 'pass 7000' 'switch interruptible 100 reader' \
        'waited 70000 uninterruptible mutex_lock dp_write sys_read by mutex_unlock dp_config sys_read' 'wait 500' | replay "$DIR"
    same "$(report '.stalls[0].steps[1] | "\(.offset_ns) \(.symbol)"' --stalls dpNic)" "0 dp_reset"
    kp export -o page.html dpNic
    check early_cause
}

@test "slow calls are those that kp_calls printed" {
    from_guest calls_slow
    kp export -o page.html timed
    check slow_calls
    cp -r "$DIR" copy
    DIR=$PWD/copy
    replay "$DIR" <<<$'kernel work\ntask 5 other\nsample 5 work\nwait 1000'
    kp export -o page.html comm:other
    BROWSERS=chromium check slow_calls_left_out
}

@test "markup in a name stays text" {
    printf '%s\n' 'kernel </script><img/src=x>' 'task 5 <b>%27&"' 'mark <b>' 'sample 1 </script><img/src=x>' 'wait 1000' |
        replay "$DIR"
    kp export -o page.html
    check hostile
}

@test "hours in two runs keep exact marks and a readable axis" {
    local start
    for start in 1700000000 1700400000; do
        awk -v mark="$([[ $start == 1700000000 ]] && echo first || echo second)" 'BEGIN {
            print "kernel even odd"
            for (second = 0; second < 3000; second++)
                print "sample", 1 + second % 7, second % 2 ? "odd" : "even", second == 1234 ? "\nwait 250\nmark " mark "\nsample 9 odd" : "", "\nwait 1000"
        }' | replay "$DIR" $start
    done
    kp export -o page.html
    check long_recording
}

@test "a page with 100,000 distinct stacks opens" {
    awk -f "$BATS_TEST_DIRNAME/many_stacks.awk" | replay "$DIR"
    same "$(kp export --format=folded | wc -l)" 100000
    kp export -o page.html
    check large
}
