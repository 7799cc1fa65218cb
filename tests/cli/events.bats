#!/usr/bin/env bats
# Hardware counters, on the made-up machines of tests/helpers/fake_pmu.c, and tracepoints.
load cli

setup_file() {
    cc -shared -fPIC -D_GNU_SOURCE -o "$BATS_FILE_TMPDIR/fake_pmu.so" "$SOURCE/tests/helpers/fake_pmu.c"
    build_spin "$BATS_FILE_TMPDIR/spin"
}

SPIN=$BATS_FILE_TMPDIR/spin

# pmu NAME DRIVER TYPE [FILE=TEXT]...
pmu() {
    local file
    mkdir -p "pmus/$1/caps"
    for file in driver="$2" type="$3" "${@:4}"; do
        echo "${file#*=}" >"pmus/$1/${file%%=*}"
    done
}

need_two_cpus() {
    taskset -c 0 taskset -c 1 true || skip "a hybrid machine needs the CPUs 0 and 1"
}

big_little() {
    need_two_cpus
    pmu armv8_cortex_a53 "$1" 8 cpus=0
    pmu armv8_cortex_a72 "$1" 9 cpus=1
}

alder_lake() {
    need_two_cpus
    pmu cpu_core intel 4 cpus=0 caps/max_precise=3
    pmu cpu_atom intel 10 cpus=1 caps/max_precise=3
}

# faked COMMAND...: with a fresh log.
faked() {
    rm -f pmus/log
    FAKE_PMU=$PWD/pmus LD_PRELOAD=$BATS_FILE_TMPDIR/fake_pmu.so "$@"
}

# logged try|open: the events that the fake kernel accepted, without their periods.
logged() {
    sed -n "s/^$1 \(.*\) [a-z]*=[0-9]*$/\1/p" pmus/log | sort -u
}

record_spin() {
    need_sampling
    reuse_kernel_symbols
    faked kp record -q "$@" -- "$SPIN" shares 100
}

notes() {
    report '.notes | join("\n")'
}

@test "big.LITTLE counts cycles on both kinds of core, with and without the extended type" {
    for driver in arm-6.1 arm-6.6; do
        big_little $driver
        record_spin --event=cycles:250000
        same "$(logged open)" $'armv8_cortex_a53 cpu=0 config=0 precise=0\narmv8_cortex_a72 cpu=1 config=0 precise=0'
        same "$(report '.events[0].unit')" cycles
    done
}

@test "a counter that never interrupts on one kind of core gives way to the timer" {
    need_sampling
    big_little arm-6.1
    echo 1 >pmus/armv8_cortex_a72/silent
    run -0 record_spin
    has "$output" "never fires"
    same "$(report '.events[0].unit')" nanoseconds
}

@test "a code for Intel's P-cores does not go to its E-cores, unless it is architectural" {
    alder_lake
    local core='cpu_core cpu=0 config=0x1c2 precise=0' atom='cpu_atom cpu=1 config=0x1c2 precise=0'
    faked kp_events r01c2
    same "$(logged try)" "$core"
    faked kp_events CPU_ATOM::r01c2
    same "$(logged try)" "$atom"
    faked kp_events r00c0 instructions
    same "$(logged try | cut -d' ' -f1,3 | xargs)" 'cpu_atom config=0x1 cpu_atom config=0xc0 cpu_core config=0x1 cpu_core config=0xc0'
    LIBPFM_FORCE_PMU=skl faked kp_events MEM_LOAD_RETIRED:L1_MISS
    same "$(logged try)" 'cpu_core cpu=0 config=0x8d1 precise=0'
    run -1 faked kp_events cpu_nosuch::r01c2
    record_spin --event=r01c2:250000
    has "$(notes)" 'R01C2 is no event of the CPUs 1 (cpu_atom)'
}

@test "cycles:pp goes to AMD's IBS, which excludes nothing, and :k still leaves user code out" {
    need_sampling
    pmu cpu amd 4
    pmu ibs_op ibs 11
    has "$(faked kp_events cycles:pp)" 'works here: yes'
    record_spin --event=cycles:250000:kpp
    has "$(logged open)" 'ibs_op cpu=0 config=0 precise=2'
    same "$(report '[.rows[] | select(.image == "spin")] | length')" 0
    same "$(report .counters.dropped_filtered)" 0
    books_balance
}

@test "a PMU that must be told to leave guests out counts cycles" {
    need_two_cpus
    pmu apple_icestorm_pmu arm-apple 8 cpus=0
    pmu apple_firestorm_pmu arm-apple 9 cpus=1
    record_spin --event=cycles:250000
    same "$(report '.events[0].unit')" cycles
}

@test "a counter with no NMI tells of interrupts being off, and an NMI does not" {
    need_root
    pmu cpu intel 4
    record_spin
    refused 1 "was not recorded" -- kp report --irqs-off
    rm -r pmus
    big_little arm-6.6
    record_spin
    kp report --irqs-off
    holds "$(report '.events[0].samples' spin) > 0"
}

# cycles CLOCK-LINE CLOCK-LINE: a million cycles a sample, on two CPUs.
cycles() {
    replay "$DIR" <<END
kernel kthread _raw_spin_unlock_irq msleep
load dp 1 0 poll refill locked
event cycles:1000000
$1
sample 100 poll kthread
cpu 1
$2
sample 100 refill kthread
irqs-off 10 5 _raw_spin_unlock_irq locked kthread
waited 1000 uninterruptible msleep poll kthread
segment
wait 1000
$1
sample 100 refill kthread
flush
END
}

@test "cycles take the time of the clock that their CPU had just then" {
    cycles "clock 4000" "clock 500"
    same "$(report '[.rows[] | "\(.symbol) \(.cost)"] | sort | join(", ")' -l dp)" "locked 50000000, poll 100000000, refill 200000000"
    same "$(report '[.findings[] | "\(.symbol) \(.total_ns)"] | sort | join(", ")' --summary dp)" "locked 100000000, poll 25000000, refill 225000000"
    same "$(report '.rows[0] | "\(.windows) \(.total_ns)"' --irqs-off dp)" "10 100000000"
    has "$(kp report -l dp)" "interrupts off: 50000000 cycles"
    lacks "$(kp report --wall dp)" "no measured clock"
}

@test "cycles with no measured clock, as in formats 1 and 2, are given no time" {
    cycles "" ""
    refused 1 "no measured clock" -- kp report --wall dp
    same "$(report '.findings | length' --summary dp)" 0
    has "$(kp report --summary dp)" "its time on the CPU" "no measured clock"
}

@test "arm64 ignores :p, so no report claims precision" {
    pmu armv8_pmuv3 arm-6.1 8 cpus=0
    record_spin --event=cycles:250000:pp
    same "$(logged open)" 'armv8_pmuv3 cpu=0 config=0 precise=0'
    has "$(notes)" 'so :p was ignored'
}

@test "a precise address keeps the callers of its own function, and gets no others" {
    replay "$DIR" <<'END'
kernel kthread
load dp 1 0 poll refill copy
place in_refill 300
event cycles:1000:pp
sample 1 poll kthread
precise in_refill refill poll kthread
precise in_refill copy refill poll kthread
precise copy poll kthread
END
    # shellcheck disable=SC2016 # the backquotes are those of the format
    same "$(kp export --format=folded | sed 's/[a-z]*`//g' | sort)" 'kthread;poll 1
kthread;poll;[skid];copy 1
kthread;poll;refill 2'
}

@test "events that take turns on a counter are scaled, and reports say so" {
    pmu cpu intel 4 counters=1
    record_spin --event=cycles:250000 --event=instructions:1000000
    has "$(notes)" 'CPU_CLK_UNHALTED was multiplexed' 'for 50% of the time'
    same "$(report '.events[0] | .cost / .samples' spin)" 500000
    pmu cpu intel 4 counters=2
    record_spin --event=cycles:250000 --event=instructions:1000000
    lacks "$(notes)" multiplexed
    same "$(report '.events[0] | .cost / .samples' spin)" 250000
}

@test "a timer that fires only with the tick has that period, and its lateness accuses nobody" {
    mkdir pmus
    echo 4000000 >pmus/tick
    run -0 record_spin
    has "$output" "by a timer every 4.00 ms" CONFIG_HIGH_RES_TIMERS
    same "$(report '.events[0] | "\(.period) \(.rate)"')" "4000000 250"
    refused 1 "only with its tick" -- kp report --irqs-off
    has "$(kp report --summary | grep '^Not recorded')" CONFIG_HIGH_RES_TIMERS
}

@test "the rate follows the kernel's limit down, and a counter is closed only once it is replaced" {
    need_sampling
    pmu cpu intel 4
    faked kp start --event=cycles:4000hz
    echo 1 >pmus/refuse
    echo 700 >pmus/max_sample_rate
    eventually grep -q 'cannot open the event' "$DIR/kprofd.log"
    lacks "$(<pmus/log)" close
    rm pmus/refuse
    eventually grep -q 'lowered to 500 Hz' "$DIR/kprofd.log"
    same "$(grep 'cpu=0 ' pmus/log | grep -v ^try | sed 's/ cpu .*rate=/ /' | xargs)" 'open 4000 open 500 close cpu=0 4000'
}

@test "a kernel that leaks build ids to other events is not asked for them" {
    pmu cpu intel 4
    echo 1 >pmus/leaks
    record_spin --event=cycles:250000
    same "$(grep ^mappings pmus/log | sort -u)" 'mappings build_id=0'
    same "$(report '.rows[0].symbol' -l spin)" spin_50
}

need_tracepoints() {
    need_sampling
    unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; test -d /sys/kernel/tracing/events/skb' ||
        skip "this needs root and tracepoints"
}

@test "each hit of a tracepoint is counted, in the function that has it" {
    need_tracepoints
    has "$(kp_events)" $'\nskb:kfree_skb '
    unshare -n kp_record --session-dir="$DIR" -q --event=NET:netif_rx,sched:sched_stat_runtime -- \
        bash -c 'ip link set lo up; for i in {1..50}; do echo >/dev/udp/127.0.0.1/9; done'
    # Each datagram is answered with an ICMP error.
    run -0 kp export --format=folded event:net:netif_rx comm:bash
    # shellcheck disable=SC2016 # the backquotes are those of the format
    same "$(grep -E 'udp_sendmsg;.*`loopback_xmit;[^;]*netif_rx;vmlinux`netif_rx_internal [0-9]+$' <<<"$output" | awk '{ sum += $NF } END { print sum }')" 100
    same "$(report '.events[0] | .cost / .samples' event:sched:sched_stat_runtime)" 1
    refused 2 'did you mean skb:kfree_skb' -- kp_events skb:kfree_skbb
}

@test "a tracepoint's samples split by a field, with the kernel's names for its values" {
    need_tracepoints
    unshare -n kp_record --session-dir="$DIR" -q --event=skb:kfree_skb,net:netif_rx -- \
        bash -c 'ip link set lo up; for i in {1..100}; do printf "%${i}s" >/dev/udp/127.0.0.1/9; done'
    by() {
        report "[.rows[] | select(.field == \"$2\").samples] | add" --by="field:$1" comm:bash "event:$3"
    }
    same "$(by name lo net:netif_rx)" 200
    holds "$(by len '(other)' net:netif_rx) > 0"
    holds "$(by protocol 2048 skb:kfree_skb) >= 100"
    # Linux 5.17 brought the reasons.
    if unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; grep -q NO_SOCKET /sys/kernel/tracing/events/skb/kfree_skb/format'; then
        holds "$(by reason NO_SOCKET skb:kfree_skb) >= 100"
    fi
    refused 1 "no field 'skbaddr'" protocol -- kp report --by=field:skbaddr
    kp doctor --verify
}

@test "the summary says when debug options take most of a driver's time, and not when they take little" {
    replay "$DIR" <<'END'
kernel kthread __asan_load8 __kasan_kmalloc lock_acquire _raw_spin_lock asm_common_interrupt
load dp 1 0 poll
load other 2 1 work handler
sample 40 __asan_load8 poll kthread
sample 10 lock_acquire _raw_spin_lock __kasan_kmalloc poll kthread
sample 20 lock_acquire _raw_spin_lock poll kthread
sample 30 poll kthread
sample 300 handler asm_common_interrupt __asan_load8 kthread
sample 20 __asan_load8 work kthread
END
    has "$(kp report --summary dp)" "took most of this time on the CPU, at least 70% (CONFIG_KASAN 50%, CONFIG_PROVE_LOCKING 20%)"
    lacks "$(kp report --summary other)" "debug options"
}
