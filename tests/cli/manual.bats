#!/usr/bin/env bats
# What the manual shows must work. manual.py reads that from the manual, and this file makes the
# drivers, marks, sessions and archives that its examples name. Add to them what a new example needs.
load cli
load small_kernel

# build_driver NAME DIRECTORY FUNCTION...: an object file with debug info, and with code inlined from
# its own file and from another.
build_driver() {
    local name
    mkdir -p "$2"
    echo 'static inline int readl(volatile int *at) { return *at; }' >"$2/io.h"
    {
        printf '#include "io.h"\nvolatile int reg;\nstatic inline int helper(void) { return reg; }\n'
        for name in "${@:3}"; do
            if [[ $name == dp_run ]]; then
                echo "int $name(void) { return helper(); }"
            else
                echo "int $name(void) { return readl(&reg); }"
            fi
        done
    } >"$2/$1.c"
    cc -O1 -g -c "$PWD/$2/$1.c" -o "$2/$1.o"
    ld -r --build-id -o "$2/$1.ko" "$2/$1.o"
}

# load_lines FILE PLACE
load_lines() {
    local offset name
    echo "load $(basename "$1" .ko) $PWD/$1 $2"
    nm "$1" | while read -r offset _ name; do
        [[ $name != dp_* ]] || echo "place $name $((16#$offset + 1))"
    done
}

# work: three seconds in which the driver in place 0 has each kind of record.
work() {
    local name
    for _ in 1 2 3; do
        for name in "${FUNCTIONS[@]}"; do
            printf 'sample 20 %s kthread\n' "$name" "_raw_spin_lock $name" "$name handle_softirqs"
        done
        cat <<'END'
wait 500
waited 40000 uninterruptible schedule mutex_lock dp_mutex_job kthread by mutex_unlock dp_xmit kthread
waited 20000 uninterruptible schedule msleep dp_sleep_job kthread
queued 30000 work dp_work_function
irqs-off 2 5 _raw_spin_unlock_irqrestore dp_xmit kthread
sample 600 dp_xmit kthread
handled 50 4 hardirq dp_xmit eth0 11
requested 50 200 read nvme0n1 32 done dp_xmit
dropped 2 transmit eth0 CONSUMED dp_xmit
claimed 2 1 eth0 dp_xmit dp_run
allocate 4096 1000 kmalloc dp_leak_kmalloc kthread
dma-map 8192 1500 0 kmalloc dp_xmit kthread
wait 500
END
    done
}

script() {
    echo "$KERNEL_LINE"
    printf '%s\n' 'traffic eth0 1000' 'disk nvme0n1 200' 'task 100 sender'
    printf '%s\n' 'task 7 ksoftirqd/0' 'sample 20 cmos_read kthread' 'wait 100' \
        'waited 20000 uninterruptible schedule msleep serial_send kthread' 'task 100 sender'
    load_lines slow/dpSlow.ko 0 && work && echo unload 0
    load_lines old/dpNic.ko 0 && work && echo unload 0
    load_lines new/dpNic.ko 0 && work
    printf 'mark %s\n' iperf receiving tuned && work
    printf '%s\n' rings 'stall request 500000 200 7 dp_xmit nvme0n1 read' 'wait 100'
}

setup_file() {
    local name FUNCTIONS=(dp_xmit dp_run dp_no_leak dp_share_{50,30} dp_{job_paced,mutex_job,sleep_job,work_function,leak_kmalloc})
    cd "$BATS_FILE_TMPDIR" || return
    export KPROF_SESSION_DIR=$PWD/kprof XDG_CACHE_HOME=$PWD
    build_driver dpSlow slow "${FUNCTIONS[@]}"
    build_driver dpNic old "${FUNCTIONS[@]}"
    build_driver dpNic new "${FUNCTIONS[@]}"
    cp slow/dpSlow.ko new/dpNic.ko .
    mkdir build
    kernel_file init/main.c kthread handle_softirqs schedule mutex_lock mutex_unlock msleep kmalloc _raw_spin_lock \
        _raw_spin_unlock_irqrestore
    kernel_file drivers/rtc/rtc-cmos.c cmos_read
    kernel_file drivers/tty/serial/core.c serial_send
    build_kernel .
    script >lines
    for name in before after old1 new1; do
        replay kprof <lines
        kp_control --save=$name
    done
    replay kprof <lines
    cp -r --no-preserve=mode "$SOURCE"/tests/formats/2-slow-calls/session/samples/current/calls kprof/samples/current
    kp_archive -o lab.kpa
    for name in monday tuesday main branch; do
        cp lab.kpa $name.kpa
    done
}

manual() {
    cd "$BATS_FILE_TMPDIR" && "$BATS_TEST_DIRNAME/manual.py" "$1"
}

@test "every link leads somewhere, and every page is in the README and is installed" {
    manual links
}

@test "every file of the source that the manual names is there" {
    manual paths
}

@test "the manual has all the commands and library functions, and no others" {
    manual names
}

@test "every option in the manual is accepted" {
    manual options
}

@test "every tag of the selection syntax is known" {
    manual tags
}

@test "every example that reads a profile runs" {
    manual examples
}

@test "every JSON key in the manual is printed" {
    manual json
}

@test "CSV has its columns in their order, and the figures that JSON has" {
    manual csv
}

@test "the manual's program builds against libkprof.so.0, and runs" {
    sed -n '/^## From a program/,/^## /s/^    //p' "$SOURCE/doc/recording.md" >example
    { grep '^#' example && echo 'void work(void) {} int main(void) {' && grep -v '^#' example && echo '}'; } >app.c
    has "$(<app.c)" kp_mark
    cc -Wall -Werror -I"$SOURCE/include" app.c -L"$BUILD/.libs" -lkprof -o app
    has "$(readelf -d app)" "[libkprof.so.0]"
    has_sanitizer || LD_LIBRARY_PATH=$BUILD/.libs ./app
}
