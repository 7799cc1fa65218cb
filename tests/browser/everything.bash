# shellcheck shell=bash

# A dpNic.ko with lines, whose dp_hold leaves by a jump to the unlock.
build_module() {
    cat >dpNic.c <<'END'
void other(void), mutex_unlock(void *);
#define CALLS(name) void name(void) {
CALLS(dp_xmit)
    other(); /* the first call, which has a comment that is too long for a phone */
    other();
    other();
}
void dp_hold(void *lock)
{
    other();
    mutex_unlock(lock); /* the unlock */
}
CALLS(dp_ioctl) other(); other(); }
CALLS(dp_intr) other(); other(); }
CALLS(dp_work) other(); other(); }
END
    cc -O2 -g -fno-ipa-icf -c dpNic.c
    ld -r --build-id -o dpNic.ko dpNic.o
}

# NAME_0 is a frame at a function's very start, and NAME_N where its Nth call returns to.
module_places() {
    objdump -d --no-show-raw-insn dpNic.ko | while read -r address word _; do
        if [[ $word == \<*\>: ]]; then
            name=${word:1:-2} calls=0 called=
            echo "place ${name}_0 $((16#$address + 1))"
        elif [[ $address == *: && ${name:-} ]]; then
            [[ ! $called ]] || echo "place ${name}_$((++calls)) $((16#${address%:}))"
            called=$([[ $word != call && $word != bl ]] || echo yes)
        fi
    done
}

# A recording with every measure, and with what has made a page and its commands differ: callees in
# the kernel and in another module, interrupts that only stop a driver, and tasks with odd names.
replay_everything() {
    local round unlock=_raw_spin_unlock_irqrestore
    build_module
    {
        echo kernel schedule mutex_lock mutex_unlock try_to_wake_up msleep kthread sys_ioctl $unlock __kmalloc memcpy \
            asm_common_interrupt tick do_idle
        echo "load dpNic $PWD/dpNic.ko 0"
        module_places
        echo load dpCore 1 1 dp_sum dp_lock dp_grow
        for round in 1 2 3; do
            cat <<END
task $((100 + round)) $(echo 'kworker kworker/0:1 a,b[0]*' | cut -d' ' -f$round)
wait 600
sample $((20 * round)) dp_xmit_1 sys_ioctl
sample 60 memcpy dp_xmit_2 sys_ioctl
sample 170 dp_sum dp_xmit_2 sys_ioctl
sample 9 dp_xmit_1 dp_sum dp_xmit_2 kthread
sample 30 sys_ioctl
sample 25 tick asm_common_interrupt dp_xmit_1 sys_ioctl
sample 15 dp_intr_1 asm_common_interrupt dp_sum dp_xmit_2 sys_ioctl
sample 500 do_idle
irqs-off $round 20 $unlock dp_ioctl_1 sys_ioctl
irqs-off 1 9 $unlock dp_lock dp_ioctl_1 sys_ioctl
waited $((90000 / round)) uninterruptible schedule mutex_lock dp_ioctl_1 sys_ioctl by try_to_wake_up mutex_unlock dp_hold_0 kthread
waited 20000 uninterruptible schedule msleep dp_lock dp_xmit_1 sys_ioctl
waited 8000 preempted schedule asm_common_interrupt dp_xmit_2 sys_ioctl
queued $((70000 * round)) work dp_work_0
handled $((100 * round)) 20 hardirq dp_intr_0 eth0-rx 11
requested 30 200 read sda 32 done dp_intr_0
requested 30 9 read sda 0 woken dp_intr_0
dropped 3 other eth0 NO_SOCKET dp_work_0
handled 40 90 napi dp_work_0 eth0 0 done 40
claimed $round 2 eth0-rx dp_intr_0 dp_xmit_1
claimed 4 0 eth0 dp_intr_0 dp_work_1
allocate ${round}000 4096 __kmalloc dp_ioctl_1 sys_ioctl
allocate ${round}500 $((round * 100)) __kmalloc dp_xmit_1 sys_ioctl
allocate ${round}700 640 __kmalloc dp_grow dp_xmit_2 sys_ioctl
task 7 %00
sample 12 dp_xmit_2 kthread
wait 700
free ${round}000
END
            ((round > 1)) || echo mark later
        done
        printf '%s\n' 'unload 0' 'wait 1000'
    } | replay "$DIR"
}
