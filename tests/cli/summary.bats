#!/usr/bin/env bats
# What the summary takes for a suspect, on replayed sessions with exact answers. tests/planted has the
# same on real drivers.
load cli

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >io.h <<'END'
static inline __attribute__((always_inline)) int readl(volatile int *at) { return *at; }
static inline __attribute__((always_inline)) void writel(int value, volatile int *at) { *at = value; }
END
    cat >dpNic.c <<'END'
#include "io.h"
void lock(void), unlock(void), restore(void), map(void), receive(void), nap(void), idle(void);
void polled(void), other(void), again(void);
volatile int reg;
void dp_submit(void) {
    lock(); /* the lock */
    writel(1, &reg); /* the doorbell */
    unlock();
    map(); /* the mapping */
    receive(); /* the packet */
    restore(); /* interrupts come back */
}
void dp_ready(void) {
    while (readl(&reg)) /* the poll */
        __asm__ volatile(".globl in_poll; in_poll: nop");
    polled();
}
__attribute__((noinline)) int dp_read(void) {
    return readl(&reg);
}
void dp_ready_too(void) {
    int value;
    do {
        value = dp_read(); /* the helper */
        __asm__ volatile(".globl after_helper; after_helper: nop");
    } while (value);
}
void dp_thread(void) {
    idle();
    nap(); /* the nap */
}
void dp_monitor(void) {
    other(); /* the pace */
}
END
    cc -O1 -g -c -fno-optimize-sibling-calls dpNic.c
    ld -r --build-id -o dpNic.ko dpNic.o
}

line() {
    line_of "$BATS_FILE_TMPDIR/dpNic.c" "/* $1"
}

# record LINE...: one second. In it, at_NAME is where the driver's call of NAME returns to.
record() {
    local offset name
    {
        echo kernel schedule schedule_timeout msleep wait_for_completion mutex_lock mutex_unlock try_to_wake_up call_timer_fn \
            kthread sys_ioctl memcpy memset delay_tsc __const_udelay _raw_spin_lock _raw_spin_unlock _raw_spin_unlock_irqrestore \
            native_queued_spin_lock_slowpath dma_map_page_attrs swiotlb_map netdev_info vprintk_emit napi_gro_receive skb_copy \
            synchronize_rcu __flush_work bpf_trace_run6 htab_map_update_elem __kmalloc handle_softirqs really_probe \
            __blk_mq_issue_directly
        echo "load dpNic $BATS_FILE_TMPDIR/dpNic.ko 0"
        objdump -r -j .text "$BATS_FILE_TMPDIR/dpNic.ko" | while read -r offset _ name; do
            [[ $offset != 0* ]] || echo "place at_${name%%[-+]*} $((16#$offset + 4))"
        done
        nm --defined-only "$BATS_FILE_TMPDIR/dpNic.ko" | while read -r offset _ name; do
            echo "place $name $((16#$offset))"
        done
        printf '%s\n' 'task 100 sender' 'wait 500' "$@" 'wait 500'
    } | replay "$DIR"
    cp "$BATS_FILE_TMPDIR/dpNic.ko" .
}

# Each finding as "suspect|cost KIND LINE MILLISECONDS", joined by '|'.
findings() {
    report '[.findings[] | "\(if .suspect then "suspect" else "cost" end) \(.kind) \(.line) \(.total_ns / 1e6)"] | join("|")' \
        --summary dpNic
}

texts() {
    report '.findings[].text' --summary dpNic
}

@test "only a lock's slow path is spinning, and an unlock behind a doorbell is the doorbell's" {
    record 'sample 60 native_queued_spin_lock_slowpath _raw_spin_lock at_lock' 'sample 80 _raw_spin_lock at_lock' \
        'sample 300 _raw_spin_unlock at_unlock'
    same "$(findings)" "suspect spin $(line 'the lock') 60|cost mmio $(line 'the doorbell') 300|cost callee $(line 'the lock') 80"
    kp report --summary --format=quickfix -o findings dpNic
    same "$(vim_jumps_to findings)" "$BATS_FILE_TMPDIR/$(line 'the lock')"
    has "$(head -1 findings)" "suspect: spin in dp_submit" "60.0 ms" '`lock()`'
    has "$(sed -n 2p findings)" "cost: mmio"
    refused 2 --summary -- kp report --format=quickfix dpNic
}

@test "a loop of register reads is a suspect, also where a helper does the reading" {
    record 'sample 50 in_poll' 'sample 30 dp_read at_dp_read' 'sample 10 after_helper'
    same "$(findings)" "suspect mmio $(line 'the poll') 50|suspect mmio $(line 'the helper') 40"
}

@test "a finding names the callee that matters, unless the work was handed on" {
    record 'sample 40 memcpy swiotlb_map dma_map_page_attrs at_map' 'sample 30 delay_tsc vprintk_emit netdev_info at_lock' \
        'sample 200 vprintk_emit napi_gro_receive at_receive' 'sample 50 memset skb_copy at_restore' \
        'waited 20000 uninterruptible schedule wait_for_completion synchronize_rcu at_other sys_ioctl' \
        'waited 15000 uninterruptible schedule wait_for_completion __flush_work at_nap sys_ioctl'
    same "$(findings | sed 's/ dpNic.c:[0-9]*//g')" \
        "suspect callee 40|suspect callee 30|suspect wait 20|suspect wait 15|cost callee 50|cost callee 200"
    has "$(texts)" "in swiotlb, through dma_map_page_attrs" "in printk, through netdev_info" "waited in synchronize_rcu" \
        "waited in flush_work" "most of that in memset" "to hand work on"
}

@test "short windows are plain cost" {
    record 'event cpu-clock:200000' 'irqs-off 400 2 _raw_spin_unlock_irqrestore at_restore'
    same "$(findings)" "cost own $(line 'interrupts come') 160"
    has "$(texts)" "short stretches with interrupts off"
}

@test "a stalled host makes no long window" {
    record 'event cpu-clock:200000' 'irqs-off 200 2 _raw_spin_unlock_irqrestore at_restore' 'sample 1000 memcpy sys_ioctl' \
        'irqs-off 30 40 memcpy sys_ioctl' 'irqs-off 4 200 _raw_spin_unlock_irqrestore at_restore'
    same "$(findings)" "cost own $(line 'interrupts come') 80.8"
    same "$(report '.rows | length' --irqs-off dpNic)" 1
}

@test "long windows that stalls do not explain are a suspect" {
    record 'sample 800 memcpy sys_ioctl' 'irqs-off 30 10 memcpy sys_ioctl' 'irqs-off 12 3 _raw_spin_unlock_irqrestore at_restore'
    same "$(findings)" "suspect irqs-off $(line 'interrupts come') 36"
    has "$(texts)" "up to 3.00 ms at a time"
}

@test "one long window is a suspect on a quiet host" {
    record 'sample 100 memcpy sys_ioctl' 'irqs-off 1 6 _raw_spin_unlock_irqrestore at_restore'
    same "$(findings)" "suspect irqs-off $(line 'interrupts come') 6"
}

@test "a stall that hit one of many seldom seen windows is no suspect" {
    local name windows=()
    for name in lock unlock map receive polled idle nap other; do
        windows+=("irqs-off 1 2 _raw_spin_unlock_irqrestore at_$name")
    done
    record 'event cpu-clock:200000' 'sample 500 memcpy sys_ioctl' 'irqs-off 2 100 memcpy sys_ioctl' "${windows[@]}" \
        'irqs-off 1 100 _raw_spin_unlock_irqrestore at_restore'
    same "$(findings)" ""
}

@test "kprof's probes and tasks are no driver's cost, and the header has their share" {
    record 'sample 200 htab_map_update_elem bpf_trace_run6 __kmalloc at_map' 'sample 20 __kmalloc at_map' 'sample 600 memcpy sys_ioctl' \
        'irqs-off 10 5 _raw_spin_unlock_irqrestore htab_map_update_elem bpf_trace_run6 __kmalloc at_map' \
        'exec 300 kprofd' 'map 0 /usr/bin/kprofd /bin/true' 'sample 100 memcpy at_lock sys_ioctl' 'sample 30 memcpy at_other handle_softirqs bpf_trace_run6' \
        'waited 50000 uninterruptible schedule msleep at_nap sys_ioctl'
    same "$(findings)" "cost callee $(line 'the pace') 30|cost callee $(line 'the mapping') 20"
    same "$(report .own_cost_percent --summary dpNic)" 35
    has "$(kp report --summary dpNic)" "kprof itself took 35.0% of the CPUs' busy time (its probes 25.0%, its tasks 10.0%)"
    lacks "$(kp report --tree dpNic)" htab_map_update_elem
    lacks "$(report '.findings[] | "\(.image) \(.symbol)"' --summary)" htab_map_update_elem kprof
}

@test "waiting for the device, pacing a thread and a short set-up are ordinary, and a healthy driver is told so" {
    record 'waited 300000 uninterruptible schedule wait_for_completion at_map sys_ioctl' \
        'waited 100000 uninterruptible schedule msleep at_lock really_probe' 'sample 50 delay_tsc __const_udelay at_receive really_probe' \
        'task 200 monitor' 'waited 400000 uninterruptible schedule msleep at_other kthread'
    same "$(report .suspects --summary dpNic)" 0
    same "$(report '.findings | length' --summary dpNic)" 4
    has "$(kp report --summary dpNic)" "No suspects" "where the time goes" "set up or taken down"
}

@test "a sleep in the middle of a thread's work and a timeout are suspects, and a lock's waiters follow them" {
    record 'waited 450000 uninterruptible schedule mutex_lock at_lock sys_ioctl' \
        'waited 20000 uninterruptible schedule wait_for_completion at_map sys_ioctl by try_to_wake_up call_timer_fn' \
        'task 200 worker' 'waited 300000 interruptible schedule at_idle kthread' 'waited 60000 interruptible schedule msleep at_nap kthread'
    same "$(findings)" "suspect wait $(line 'the nap') 60|suspect wait $(line 'the lock') 450|suspect wait $(line 'the mapping') 20"
    has "$(texts)" "timed out 1 time"
}

@test "the verdict says what the recording is blind to" {
    record 'sample 50 memcpy at_map'
    has "$(report .verdict --summary dpNic)" "No suspects in what could be seen" "its waits" "its interrupt handlers"
    lacks "$(kp report --summary dpNic | tr '[:upper:]' '[:lower:]')" "nothing stands out"
}

@test "with all of it recorded, nothing stands out of a healthy driver" {
    record 'sample 50 memcpy at_map' 'waited 9 interruptible schedule sys_ioctl' 'irqs-off 1 2 _raw_spin_unlock_irqrestore sys_ioctl' \
        'handled 20 5 hardirq dp_ready eth0 11'
    same "$(report '.blind_to | length' --summary dpNic)" 0
    has "$(report .verdict --summary dpNic)" "nothing stands out"
}

@test "a finding gives its cost for each request" {
    record 'disk nvme0n1 2000' 'sample 100 delay_tsc __const_udelay at_map __blk_mq_issue_directly'
    same "$(report '.findings[0] | "\(.per) \(.per_ns)"' --summary dpNic)" "request 50000"
    has "$(texts)" "50.0 us for each request of nvme0n1"
}

@test "a finding gives its cost for each packet of the driver's own interfaces" {
    record 'traffic eth7 1000' 'handled 20 5 napi dp_ready eth7 11 done 400' 'sample 100 delay_tsc __const_udelay at_map'
    same "$(report '.findings[0] | "\(.per) \(.per_ns)"' --summary dpNic)" "packet 100000"
}

@test "another driver's packets are not what a cost is divided by" {
    record 'traffic eth7 1000' 'handled 50 5 hardirq dp_ready dp0 11' 'sample 100 delay_tsc __const_udelay at_map'
    same "$(report '.findings[0] | "\(.per) \(.per_ns)"' --summary dpNic)" "interrupt 2000000"
}

@test "a busy poll whose interface was not counted is no storm" {
    record 'handled 2000 5 hardirq dp_ready eth7 11' 'handled 1500 50 napi dp_submit eth7 11 exhausted 96000' \
        'handled 100 50 napi dp_submit eth7 11 done 800'
    same "$(report .suspects --summary dpNic)" 0
}

@test "neither a bus scan nor the kernel's own code is a suspect of the whole machine" {
    replay "$DIR" <<'END'
kernel schedule io_schedule async_run_entry_fn fault _raw_spin_unlock_irqrestore
load dpNic 1 0 dp_scan
task 100 kworker
sample 5 dp_scan
irqs-off 20 200 _raw_spin_unlock_irqrestore fault
wait 3500
waited 3000000 io schedule io_schedule dp_scan async_run_entry_fn
wait 500
END
    same "$(report '[.findings[] | "\(.symbol) \(.suspect)"] | sort | join(", ")' --summary)" "dp_scan false, fault false"
    same "$(report '.findings[] | select(.kind == "irqs-off").suspect' --summary vmlinux)" true
}

@test "the reset of a link in the SCSI error handler is no suspect, but the same sleep elsewhere is" {
    replay "$DIR" <<'END'
kernel schedule msleep synchronize_rcu kthread process_one_work sys_ioctl
load dpNic 1 0 dp_reset dp_configure
load scsi_mod 2 1 scsi_error_handler scsi_rcu_eh_wakeup
task 100 kworker
sample 5 dp_reset
wait 3500
waited 900000 uninterruptible schedule msleep dp_reset scsi_error_handler kthread
waited 200000 uninterruptible schedule synchronize_rcu scsi_rcu_eh_wakeup process_one_work kthread
waited 100000 uninterruptible schedule msleep dp_configure sys_ioctl
wait 500
END
    same "$(report '[.findings[] | "\(.symbol) \(.suspect)"] | sort | join(", ")' --summary)" \
        "dp_configure true, dp_reset false, scsi_rcu_eh_wakeup false"
}

@test "an I2C controller's driver may sleep briefly in a transfer" {
    replay "$DIR" < <(
        printf '%s\n' 'kernel schedule usleep_range __i2c_smbus_xfer sys_read' 'load dpNic 1 0 dp_poll dp_dawdle' 'load client 2 1 client_read' \
            'task 100 reader' 'sample 5 dp_poll' 'wait 500' \
            'waited 50000 uninterruptible schedule usleep_range dp_dawdle __i2c_smbus_xfer sys_read'
        printf 'wait 1\nwaited 500 uninterruptible schedule usleep_range dp_poll __i2c_smbus_xfer client_read sys_read\n%.0s' {1..100}
    )
    same "$(report '[.findings[] | "\(.symbol) \(.suspect)"] | sort | join(", ")' --summary)" "dp_dawdle true, dp_poll false"
    same "$(report '[.findings[] | "\(.symbol) \(.suspect)"] | join(", ")' --summary client)" "client_read false"
}

@test "a timeout is a suspect, also if nothing ends it, and once only" {
    timed_out() {
        rm -rf "$DIR"
        printf '%s\n' 'kernel blk_mq_end_request blk_mq_timeout_work' 'event cpu-clock:1000000' 'load dpNic a1 0 dp_xmit dp_queue dp_timeout' \
            'rings real' 'sample 1 dp_xmit' 'wait 6000' "$@" 'wait 500' | replay "$DIR" 1800000000
        report '[.findings[] | select(.suspect) | "\(.kind) \(.symbol) \(.total_ns / 1e6)"] | join(", ")' --summary dpNic
    }
    same "$(timed_out 'stall request 5000000 200 9 dp_queue sda read')" ""
    same "$(timed_out 'stall transmit-timeout 5000000 0 9 dp_xmit eth0 -')" "stopped dp_xmit 5000"
    has "$(kp report --summary dpNic)" "timed out, after 5.00 s" "kp_report --stalls dpNic"
    same "$(timed_out 'stall block-timeout 1500000 0 7 dp_queue sda -')" "request dp_queue 1500"
    same "$(timed_out 'stall block-timeout 1500000 0 7 dp_queue sda -' \
        'requested 1 1500000 read sda 32 done dp_queue by blk_mq_end_request dp_timeout blk_mq_timeout_work')" "request dp_timeout 1500"
}
