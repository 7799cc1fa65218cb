#!/usr/bin/env bats
# Waits that a driver ends or holds up, and chains of waits, on replayed sessions with exact answers.
load cli

# record <LINES: in a session of ten seconds, whose lines begin after the first.
record() {
    {
        echo kernel schedule io_schedule mutex_lock mutex_unlock try_to_wake_up complete msleep msleep_interruptible \
            wait_for_completion __flush_work __flush_workqueue synchronize_rcu process_one_work process_timeout kthread \
            vfs_read dev_ioctl rtnl_lock blk_mq_get_tag blk_mq_end_request napi_gro_receive asm_common_interrupt
        echo load dp 1 0 dp_irq dp_send dp_reset dp_work dp_thread dp_hog dp_brief dp_set_mac
        printf 'task 100 reader\nwait 1000\n'
        cat
        echo wait 5000
    } | replay "$DIR" 1800000000
}

# rows KEYS ARGUMENT...: those keys of each row of --waits, joined by '|'.
rows() {
    report "[.rows[] | [$1] | join(\" \")] | join(\"|\")" --waits "${@:2}"
}

suspects() {
    report '[.findings[] | select(.suspect) | "\(.symbol): \(.text)"] | join("|")' --summary "$@"
}

BY_IRQ='by try_to_wake_up blk_mq_end_request dp_irq asm_common_interrupt'
READ="io io_schedule vfs_read $BY_IRQ"
TIMER='by try_to_wake_up process_timeout asm_common_interrupt'

@test "a wait for I/O or a tag belongs to the driver that ends it, up to the wake-up, and is no suspect" {
    record <<END
wait 2000
waited 2000000 $READ
wait 500
waited 500000 io io_schedule blk_mq_get_tag vfs_read $BY_IRQ
END
    same "$(rows '.symbol, .kind, .part, .waits, .total_ns' dp)" "dp_irq I/O ended 1 1800000000|dp_irq tag ended 1 450000000"
    has "$(kp report --waits dp)" "I/O (ended)" "tag (ended)"
    same "$(rows '.symbol, .kind, .part, .total_ns')" "vfs_read I/O waited 2000000000|blk_mq_get_tag tag waited 500000000"
    same "$(report '"\(.suspects) \(.findings[0].symbol)"' --summary dp)" "0 dp_irq"
    has "$(kp report --summary dp)" "ended the waits of others: vfs_read waited for I/O"
}

@test "such a wait is the driver's in trees, comparisons and exports too" {
    record <<<"waited 500000 $READ"
    same "$(rows '.comm, .total_ns' --by=task dp)" "reader 450000000"
    same "$(rows '.symbol, .total_ns' --inclusive -i dp_irq dp)" "dp_irq 450000000"
    has "$(kp export --waits --format=folded dp 2>/dev/null)" 'dp`dp_irq;vmlinux`blk_mq_end_request;' '(ended a wait);vmlinux`vfs_read;vmlinux`io_schedule 450000000'
    has "$(kp export --waits --format=callgrind dp 2>/dev/null)" dp_irq 450000000
    kp export --waits --format=pprof -o profile dp
    has "$(pprof -top -cum profile)" dp_irq 450ms
    has "$(kp diff --waits '{' session:current '}' '{' session:current '}' dp)" dp_irq
    kp archive -o dp.kpa dp
    same "$(DIR=nowhere rows '.symbol, .total_ns' dp dp.kpa)" "dp_irq 450000000"
}

@test "a wait that a flush has cut is the driver's as a whole, and is counted once for its task" {
    record <<END
wait 2000
waited 2000000 io io_schedule vfs_read runnable=0
flush
wait 1000
waited 3000000 $READ since=1000000 runnable=0
END
    same "$(rows '.symbol, .waits, .total_ns' dp)" "dp_irq 1 3000000000"
    same "$(rows '.symbol, .waits, .total_ns, .woken_by[].waits')" "vfs_read 1 3000000000 1"
    same "$(kp export --waits --format=folded 2>/dev/null | awk '{ sum += $NF } END { printf "%.0f", sum }')" 3000000000
    kp doctor --verify
}

@test "a wait for a packet is no cost of the driver that receives it" {
    record <<END
waited 900000 interruptible schedule vfs_read by try_to_wake_up napi_gro_receive dp_irq asm_common_interrupt
waited 1000 uninterruptible msleep dp_send
END
    same "$(rows .symbol dp) $(report '.idle[] | "\(.symbol) \(.kind) \(.total_ns)"' --waits dp)" "dp_send dp_irq packet 810000000"
    same "$(rows '.symbol, .kind')" "vfs_read wait queue|dp_send sleep"
}

@test "a wait for a lock is shared among those who held it meanwhile" {
    local for_lock='uninterruptible schedule mutex_lock dp_send by mutex_unlock'
    record <<END
wait 300
task 101 first
waited 300000 uninterruptible schedule mutex_lock dp_reset by mutex_unlock dp_hog lock=1 runnable=0
wait 100
task 102 other
waited 50000 uninterruptible schedule mutex_lock dp_reset by mutex_unlock dp_work lock=2 runnable=0
wait 100
task 103 second
waited 450000 $for_lock dp_brief lock=1 runnable=0
END
    same "$(report '.rows[0] | [.symbol, .waits, (.woken_by[] | .symbol, .waits, .total_ns)] | join(" ")' --waits dp)" \
        "dp_send 1 dp_hog 1 250000000 dp_brief 0 200000000"
    has "$(kp report --waits dp)" "held by dp_hog for 250 ms, dp_brief for 200 ms"
}

@test "RCU and flushes are named, with the work item" {
    record <<END
waited 300000 uninterruptible wait_for_completion __flush_work dp_reset by complete process_one_work kthread item=dp_work
waited 200000 uninterruptible wait_for_completion __flush_workqueue dp_send by complete process_one_work kthread item=dp_hog
waited 100000 uninterruptible wait_for_completion synchronize_rcu dp_brief by complete kthread
END
    same "$(rows '.kind, .woken_by[0].symbol' dp)" "flush_work dp_work|flush_workqueue dp_hog|RCU kthread"
    has "$(suspects dp)" "in flush_work for 300 ms; the work item was dp_work." "the last work item was dp_hog."
}

# chain SLEEPER...: a work item sleeps, a mutex's holder flushes it, and that stack waits for the mutex.
chain() {
    record <<END
task 10 kworker
waited 400000 uninterruptible msleep dp_work process_one_work kthread $TIMER runnable=0
wait 1
task 11 holder
waited 402000 uninterruptible wait_for_completion __flush_work dp_reset dev_ioctl by complete process_one_work kthread tid=10 item=dp_work runnable=0
wait 1
task 12 waiter
waited 404000 uninterruptible schedule mutex_lock $* tid=11 lock=1 runnable=0
END
}

@test "a chain of waits is one finding, where it ends, with its links" {
    chain dp_send by mutex_unlock dp_reset dev_ioctl
    local told="dp_work: It slept for 400 ms. It held up dp_reset, which waited in flush_work, and so dp_send, which waited for a mutex for 400 ms."
    same "$(suspects dp)" "$told"
    same "$(suspects)" "$told"
    same "$(rows '.symbol, .total_ns, .woken_by[0].symbol' dp)" "dp_send 404000000 dp_reset|dp_reset 402000000 dp_work|dp_work 400000000 process_timeout"
    # Its end is not in this selection.
    has "$(suspects dp comm:waiter)" "dp_send: It waited for a mutex"
}

@test "a wait for rtnl belongs to the driver that its holder waits in, though that unlocks nothing" {
    chain rtnl_lock vfs_read by mutex_unlock dev_ioctl
    same "$(rows '.symbol, .kind, .part, .waits, .total_ns' -i dp_reset dp)" "dp_reset flush_work waited 1 402000000|dp_reset mutex held 1 402000000"
    has "$(suspects dp)" "dp_work: It slept" "and so vfs_read, which waited for a mutex"
    same "$(report .suspects --summary dp)" 1
}

@test "a lock that the driver holds while it runs is a suspect, and a wait before it took that is no link" {
    record <<END
task 11 holder
waited 50000 uninterruptible wait_for_completion dp_send $BY_IRQ
wait 500
task 12 waiter
waited 400000 uninterruptible mutex_lock rtnl_lock dev_ioctl by mutex_unlock dp_set_mac tid=11 lock=1 runnable=0
END
    same "$(suspects dp)" "dp_set_mac: It held a lock that others needed: dev_ioctl waited for a mutex for 400 ms."
}

# nap READER...: a thread's sleep of 900 ms runs out, and it then ends a wait of 600 ms at that stack.
nap() {
    record <<END
task 10 dp_thread
waited 900000 interruptible msleep_interruptible dp_thread kthread $TIMER runnable=0
wait 1
task 100 reader
waited 601000 $* by try_to_wake_up dp_thread kthread tid=10 runnable=0
END
}

@test "a thread that sleeps while a command is pending is not idle" {
    nap io io_schedule vfs_read
    same "$(rows '.kind, .part, .waits, .total_ns' dp)" "I/O ended 1 601000000|sleep waited 1 600000000"
    same "$(report '.idle[].total_ns' --waits dp)" 300000000
    same "$(suspects dp)" "dp_thread: It slept for 600 ms. It held up vfs_read, which waited for I/O for 600 ms."
}

@test "a thread that polls for input is idle, though a reader waits for that" {
    nap interruptible schedule vfs_read
    same "$(report '.idle[].total_ns' --waits dp) $(report .suspects --summary dp)" "900000000 0"
}

@test "requests that such a sleep has made late are no second suspect" {
    local requests=$'requested 1000 100 read sda 32 done dp_send by dp_thread\nrequested 10 60000 read sda 32 done dp_send by dp_thread'
    record <<<"$requests"
    has "$(suspects dp)" "late by the same time"
    rm -r "$DIR"
    record <<END
$requests
task 10 dp_thread
waited 600000 uninterruptible msleep dp_work kthread $TIMER runnable=0
task 100 reader
waited 600000 io io_schedule vfs_read by try_to_wake_up dp_thread kthread tid=10 runnable=0
END
    same "$(report '[.findings[] | "\(.kind) \(.suspect)"] | join(", ")' --summary dp)" "wait true, request false"
}

@test "a rollup keeps what was restated apart" {
    for _ in $(seq 100); do
        printf '%s\n' 'wait 600' 'waited 600000 io io_schedule vfs_read runnable=0' flush 'wait 400' "waited 1000000 $READ since=400000 runnable=0"
    done | cat - <(printf '%s\n' segment 'wait 1000' flush) | record
    ls "$DIR"/samples/current/rollup.*
    same "$(rows '.waits, .total_ns' dp), $(rows '.waits, .total_ns')" "100 100000000000, 100 100000000000"
}
