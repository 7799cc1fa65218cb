#!/usr/bin/env bats
# Full rings and the order of records, with this machine's own kernel; and the books.
load cli

daemon() {
    kp status | sed -n 's/^pid: //p'
}

# held_up COMMAND...: the daemon reads nothing meanwhile.
held_up() {
    local pid
    pid=$(daemon)
    freeze "$pid"
    "$@"
    kill -CONT "$pid"
    kp dump
}

start_programs() {
    for _ in $(seq "$1"); do
        /bin/true
    done
}

@test "samples and records of processes that find a ring full are counted" {
    need_sampling
    reuse_kernel_symbols
    kp start --ring-size=64K
    held_up start_programs 1500
    kp stop
    # Before Linux 6.0 the kernel tells only the sum of the two.
    holds "$(report .counters.lost_samples) > 0"
    [[ $(printf '%s\n' 6.0 "$(uname -r)" | sort -V | head -n 1) != 6.0 ]] || holds "$(report .counters.lost_mappings) > 0"
    has "$(kp report)" "lost to full buffers"
    books_balance
}

@test "without BPF, the switches that find a ring full are counted as lost waits" {
    need_sampling
    reuse_kernel_symbols
    kp start --waits --no-bpf
    held_up taskset 1 perf bench sched pipe --loop 30000
    kp stop
    holds "$(report .counters.lost_waits) > 0"
    has "$(kp report --waits)" "waits were lost" "raise --ring-size"
    books_balance
}

@test "a wait that ends just before an exec keeps the old program's name" {
    need_sampling
    reuse_kernel_symbols
    cat >before.c <<'END'
#include <unistd.h>
int main(void) { usleep(100000); return execl("./after", "after", (char *)0); }
END
    cc before.c -o before
    cp /bin/true after
    for way in --no-bpf=0 --no-bpf; do
        kp start --waits $way
        held_up ./before
        kp control --save="with$way"
        kp stop
        same "$(report '[.rows[] | select(.total_ns >= 1e8 and (.comm == "before" or .comm == "after")).comm] | unique | join(" ")' \
            --waits --by=task "session:with$way")" before
    done
}

@test "--verify balances the books of each kind, through damage and its repair" {
    replay "$DIR" <<'END'
kernel schedule
load dp 1 0 dp_work
wait 10
waited 1000 uninterruptible schedule dp_work
queued 1000 work dp_work
allocate 1 100 dp_work
free 1
pause
wait 10
queued 1000 work dp_work
END
    has "$(kp doctor --verify)" "waits: 1 received = 1 stored + 0 dropped; 1 are in the files" \
        "queue-delays: 2 received = 1 stored + 1 dropped" "allocations: 3 received = 3 stored"
    truncate -s -5 "$(find "$DIR/samples/current" -name '*waits*')"
    run -1 kp doctor --verify
    has "$(grep PROBLEM <<<"$output")" "waits: 1 received = 1 stored + 0 dropped; 0 are in the files"
    kp doctor --repair
    has "$(kp doctor --verify)" "waits: 1 received = 1 stored + 0 dropped; 0 are in the files, 1 were lost to damage"
}
