#!/usr/bin/env bats
# Drivers that are built into the kernel, source: and function:, on replayed sessions with exact
# answers. tests/guest/builtin.bats and tests/full/builtin.bats have Debian's own.
load cli
load replayed
load small_kernel

# The sources are in src/, and vmlinux with debug info is in debug/.
make_kernel() {
    export XDG_CACHE_HOME=$PWD/cache
    mkdir -p src
    cd src || return
    begin_kernel
    kernel_file init/main.c kthread schedule msleep handle_softirqs __const_udelay delay_tsc asm_common_interrupt
    kernel_file net/core.c net_receive
    kernel_file drivers/net/core.c card_poll "$@"
    kernel_file drivers/rtc/lib.c lib_tick Lib_time
    kernel_file drivers/rtc/rtc-cmos.c cmos_read Cmos_middle cmos_interrupt Cmos_edge
    kernel_file drivers/tty/serial/8250/8250_core.c serial_interrupt
    kernel_file drivers/tty/serial/8250/8250_port.c serial_send
    build_kernel ../debug rtc_cmos 8250
    cd ..
}

script() {
    cat <<END
$KERNEL_LINE
task 100 reader
wait 500
sample ${1:-40} cmos_read kthread
sample 4 Cmos_middle cmos_read kthread
sample 2 Cmos_edge kthread
sample 8 Lib_time cmos_read kthread
sample 100 delay_tsc __const_udelay cmos_interrupt kthread
sample 16 serial_send serial_interrupt kthread
sample 1 serial_interrupt kthread
sample 32 card_poll handle_softirqs asm_common_interrupt cmos_read kthread
sample 64 net_receive card_poll handle_softirqs kthread
waited 30000 uninterruptible schedule msleep cmos_read kthread
waited 70000 uninterruptible schedule msleep serial_send kthread
handled 5 20 hardirq cmos_interrupt rtc0 8
handled 7 20 hardirq serial_interrupt ttyS0 4
wait 400
END
}

record() {
    make_kernel
    script | replay "$DIR"
}

rows() {
    report '[.rows[] | "\(.symbol) \(.samples)"] | join(", ")' -l "$@" 2>/dev/null
}

write_lists() {
    mkdir -p lists
    printf 'kernel/drivers/%s.ko\n' rtc/rtc-cmos tty/serial/8250/8250 >lists/modules.builtin
}

write_ranges() {
    mkdir -p lists
    {
        echo '.text 00000000-00000000 = _text'
        range_line cmos_read Cmos_edge rtc_cmos "${1:-0}"
        range_line serial_interrupt serial_send '8250 8250_base' "${1:-0}"
        echo '.data 00000010-00000020 rtc_cmos'
    } >lists/modules.builtin.ranges
}

CMOS="cmos_read 40, Cmos_middle 4, Cmos_edge 2"

@test "a name, its file and its functions mean the same code" {
    record
    same "$(rows rtc_cmos -p debug)" "$CMOS"
    same "$(rows rtc-cmos.ko -p debug)" "$CMOS"
    same "$(rows source:rtc-cmos.c -p debug)" "$CMOS"
    same "$(rows 'function:cmos_*,Cmos_*')" "$CMOS"
    write_ranges
    same "$(rows rtc_cmos -p lists)" "$CMOS"
    same "$(rows 8250_base -p lists)" "serial_send 16, serial_interrupt 1"
    same "$(report '[.rows[] | "\(.image) \(.samples)"] | join(", ")' rtc_cmos 8250 -p lists)" "rtc_cmos 46, 8250 17"
    has "$(kp report rtc_cmos -p debug 2>&1)" "rtc_cmos is built into the kernel: drivers/rtc/rtc-cmos.c"
}

@test "each measure and view takes a built-in driver as it does a module" {
    record
    same "$(report '[.rows[] | "\(.symbol) \(.total_ns)"] | join(", ")' --waits rtc_cmos -p debug)" "cmos_read 30000000"
    same "$(report '[.rows[].symbol] | join(", ")' --interrupts rtc_cmos -p debug)" cmos_interrupt
    same "$(report '[.rows[] | select(.crossing == "exit").symbol] | sort | join(" ")' --boundary 'function:cmos_*,Cmos_*')" \
        "Lib_time __const_udelay"
    # The softirq only stopped the driver.
    same "$(report '.rows[] | select(.symbol == "cmos_read").samples' --inclusive rtc_cmos -p debug)" 52
    has "$(kp annotate -s rtc_cmos -p debug | tr -s ' ')" "40 86.9565 : 1 static"
    has "$(kp annotate -a -i cmos_read rtc_cmos -p debug)" "<cmos_read>" nop
    has "$(kp export --format=folded rtc_cmos -p debug)" 'vmlinux`kthread;rtc_cmos`cmos_read;vmlinux`Lib_time'
    has "$(kp export --format=html rtc_cmos -p debug -o /dev/stdout | page_data)" rtc_cmos rtc-cmos.c
    kp archive rtc_cmos -p debug -o driver.kpa
    same "$(rows archive:driver.kpa rtc_cmos)" "$CMOS"
}

@test "so do requests and stalls" {
    make_kernel
    printf '%s\n' "$KERNEL_LINE" 'rings real' 'task 100 reader' 'sample 1 card_poll' 'wait 2000' \
        'requested 50 200 read disk0 32 done serial_send' 'requested 9 200 read disk1 32 done cmos_read' \
        'issue 7 cmos_read' 'switch uninterruptible 0 swapper' 'pass 50000' 'complete 7 cmos_read' \
        'stall request 50000 200 7 cmos_read disk1 read net_receive cmos_interrupt' 'wake 100' 'pass 9' \
        'switch preempted 100 reader' 'wait 500' | replay "$DIR"
    same "$(report '[.rows[].device] | join(" ")' --requests rtc_cmos -p debug)" disk1
    same "$(report '[.stalls[].device] | join(" ")' --stalls rtc_cmos -p debug)" disk1
    run kp report --stalls source:drivers/tty/ -p debug
    has "$output" "the stalls of its single waits"
    lacks "$output" disk1
}

@test "the summary names a built-in driver's line, and its command works" {
    record
    same "$(report '.findings[0] | "\(.suspect) \(.image) \(.symbol) \(.line)"' --summary rtc_cmos -p debug)" \
        "true rtc_cmos cmos_interrupt rtc-cmos.c:3"
    has "$(eval "$(report '.findings[0].command' --summary rtc_cmos -p debug)")" cmos_interrupt
    has "$(eval "$(report '.findings[0].command' --summary source:drivers/rtc/ -p debug)")" cmos_interrupt
}

@test "two kernels are compared by the driver's name" {
    make_kernel
    script | replay "$DIR" $((EPOCHSECONDS - 100))
    mv debug old
    make_kernel card_reset
    script 400 | replay "$DIR" $((EPOCHSECONDS - 10))
    run -0 kp diff rtc_cmos -p old,debug
    has "$output" "rtc_cmos: comparing build" cmos_read
    lacks "$output" serial_send
    same "$(rows rtc_cmos -p old,debug)" "${CMOS/40/400}"
    has "$(kp diff 'function:cmos_*' 2>&1)" cmos_read
}

@test "source: takes folders and files, and a top folder is only that" {
    record
    same "$(rows source:drivers/tty/ -p debug)" "serial_send 16, serial_interrupt 1"
    same "$(rows source:serial/8250 -p debug)" "serial_send 16, serial_interrupt 1"
    same "$(rows "source:/home/me/linux/drivers/tty/serial/8250/*_port.c" -p debug)" "serial_send 16"
    same "$(rows source:net/ -p debug)" "net_receive 64"
    same "$(rows source:core.c -p debug)" "net_receive 64, card_poll 32"
    same "$(rows source:drivers/rtc 'function:[CL]*' -p debug)" "Lib_time 8, Cmos_middle 4, Cmos_edge 2"
    same "$(rows rtc_cmos 'function:[CL]*' -p debug)" "Cmos_middle 4, Cmos_edge 2"
    refused 1 "no code was compiled from drivers/tt" -- kp report source:drivers/tt -p debug
    refused 1 "no function matches nothing*" -- kp report 'function:nothing*'
    has "$(kp report source:net/,sound/ -p debug 2>&1)" "warning: no code was compiled from sound/"
}

@test "source: and function: reach into a module" {
    make_kernel
    mkdir nic
    (cd nic && kernel_file rx.c nic_receive && kernel_file tx.c nic_send)
    cc -g -O1 -falign-functions=256 -r -nostdlib -Wl,--build-id -o nic/dpNic.ko "$PWD"/nic/{rx,tx}.c
    { script && printf '%s\n' "load dpNic $PWD/nic/dpNic.ko 0 nic_receive nic_send" \
        "sample 3 nic_receive kthread" "sample 5 nic_send kthread" "wait 100"; } | replay "$DIR"
    same "$(rows dpNic source:rx.c -p nic)" "nic_receive 3"
    same "$(rows source:tx.c,8250_port.c -p nic,debug)" "serial_send 16, nic_send 5"
    same "$(rows 'function:*_send')" "serial_send 16, nic_send 5"
    same "$(report '.rows[0] | "\(.source) \(.samples)"' --by=source dpNic -p nic)" "$PWD/nic/ 8"
    has "$(kp report source:tx.c -p nic 2>&1)" "some code may be left out" "give its vmlinux"
}

@test "--by=source gives the cost by folder, or by what else is known" {
    record
    folders() { report '[.rows[] | "\(.source) \(.samples)"] | join(", ")' --by=source "$@" 2>/dev/null; }
    same "$(folders -p debug)" "init/ 100, net/ 64, drivers/rtc/ 54, drivers/net/ 32, drivers/tty/serial/8250/ 17"
    same "$(folders -p debug --inclusive context:softirq | grep -o 'drivers/net/ [0-9]*')" "drivers/net/ 96"
    write_ranges
    same "$(folders -p lists)" "(vmlinux) 204, rtc_cmos 46, 8250 8250_base 17"
    has "$(kp report --by=source 2>&1)" "(vmlinux)" "install the kernel's debug package"
}

@test "a built-in driver can be left out" {
    record
    same "$(report '[.rows[].samples] | add' image-exclude:rtc_cmos -p debug)" $((267 - 46))
    same "$(report '[.rows[].symbol] | join(" ")' --waits image-exclude:rtc_cmos -p debug)" serial_send
}

@test "what is recorded only for modules is never taken for an all-clear" {
    record
    has "$(kp report --interrupts 'function:cmos_*')" "the runs of its timers and work items were not recorded" "--driver='function:cmos_*'"
    has "$(kp report --waits rtc_cmos -p debug)" "interruptible waits" "were not recorded" --driver=offsets:b00-ec9
    has "$(report .verdict --summary source:8250_core.c -p debug)" "leaves out" "the runs of its timers and work items"
    refused 1 "timers and work items were not recorded" -- kp report --interrupts function:cmos_read
    refused 1 "not all was recorded of it without --driver" -- kp report --waits --tree function:card_poll
    has "$(kp report --summary)" "built into the kernel is judged only if you name it" --by=source
}

@test "with no way to know its ranges, it says that the driver is built in and what to give" {
    record
    refused 1 "if it is built into the kernel" -- kp report rtc_cmos
    write_lists
    refused 1 "rtc_cmos is built into the kernel" vmlinux modules.builtin.ranges function: -- kp report --summary rtc_cmos -p lists
    refused 1 "needs the kernel's debug info" -- kp report source:drivers/rtc/
    # Its files cannot be told from those of its neighbours.
    refused 1 "from several files" source:drivers/tty/serial/8250/ -- kp report 8250 -p lists,debug
    refused 1 "from several files" -- kp report 8250 -p debug
    refused 1 "several files of the kernel are called core" source:net/core.c -- kp report core -p debug
    # The list says that no driver has the name of this file.
    refused 1 "lib was never loaded" -- kp report lib -p lists,debug
}

@test "ranges of another build are not believed" {
    record
    write_lists
    write_ranges 96
    run -1 kp report rtc_cmos -p lists
    has "$output" "modules.builtin.ranges does not fit" "rtc_cmos is built into the kernel"
    same "$(rows rtc_cmos -p lists,debug)" "$CMOS"
    range_line cmos_read cmos_read rtc_cmos | sed 's/c9 /10 /' >lists/modules.builtin.ranges
    refused 1 "nothing at hand says" -- kp report rtc_cmos -p lists
    head -c 4000 debug/vmlinux >lists/modules.builtin.ranges
    run -1 kp report rtc_cmos -p lists
    has "$output" "does not fit"
}

@test "a build tree says which files make a driver, unless it has been built again" {
    record
    mkdir -p debug/drivers/tty/serial/8250
    echo "savedcmd := gcc -DKBUILD_MODNAME='\"8250\"' -c" >debug/drivers/tty/serial/8250/.8250_core.o.cmd
    echo "savedcmd := gcc -DKBUILD_MODNAME='\"8250_base\"' -c" >debug/drivers/tty/serial/8250/.8250_port.o.cmd
    touch debug/drivers/built-in.a
    touch -d '1 minute' debug/vmlinux
    same "$(rows 8250 -p debug)" "serial_interrupt 1"
    touch -d '2 minutes' debug/drivers/built-in.a
    refused 1 "from several files" -- kp report 8250 -p debug
}

@test "file symbols place what they can, and name what they cannot" {
    record
    mkdir bare
    strip -g --keep-file-symbols -o bare/vmlinux debug/vmlinux
    same "$(rows rtc_cmos -p bare)" "cmos_read 40, Cmos_middle 4"
    has "$(kp report rtc_cmos -p bare 2>&1)" "they are left out: Lib_time, Cmos_edge"
    has "$(report .verdict --summary source:8250_core.c -p bare)" "No suspects in what could be seen"
    same "$(rows source:drivers/tty/serial/8250/8250_port.c -p bare)" "serial_send 16"
    refused 1 "needs the kernel's debug info" -- kp report source:drivers/tty/ -p bare
    refused 1 "needs the kernel's debug info" -- kp report source:net/core.c -p bare
}

# Keeps the build id and the size, and spoils the DWARF.
spoil_debug_info() {
    local size offset
    read -r size offset < <(objdump -h debug/vmlinux | awk '$2 == ".debug_abbrev" { print $3, $6 }')
    dd if=/dev/zero of=debug/vmlinux bs=1 seek=$((16#$offset)) count=$((16#$size)) conv=notrunc status=none
}

@test "only the first command reads the DWARF, and a table that is damaged or another build's is not used" {
    record
    same "$(rows source:drivers/tty -p debug)" "serial_send 16, serial_interrupt 1"
    first=$(echo cache/kprof/*.sources)
    cp "$first" saved
    spoil_debug_info
    same "$(rows source:drivers/tty -p debug)" "serial_send 16, serial_interrupt 1"
    rm -r cache/kprof
    run -1 kp report source:drivers/tty -p debug

    rm -r "$DIR"
    make_kernel card_reset
    script | replay "$DIR"
    rows source:drivers/tty -p debug
    second=$(echo cache/kprof/*.sources)
    cp "$second" right
    cp saved "$second"
    same "$(rows source:drivers/tty -p debug)" "serial_send 16, serial_interrupt 1"
    cmp right "$second"
    truncate -s -3 "$second"
    same "$(rows source:drivers/tty -p debug)" "serial_send 16, serial_interrupt 1"
    cmp right "$second"
}

@test "a vmlinux's lines are read once, and new addresses are added to them" {
    lines() {
        report '[.rows[] | "\(.symbol) \(.line)"] | join(", ")' --by=line -p debug -i "$1" 2>/dev/null
    }
    make_kernel
    printf '%s\n' "$KERNEL_LINE" "sample 2 Cmos_edge kthread" "wait 10" | replay "$DIR"
    same "$(lines '?mos_*')" "Cmos_edge rtc-cmos.c:4"
    printf '%s\n' "$KERNEL_LINE" "sample 1 cmos_interrupt kthread" "wait 10" | replay "$DIR" 1800000100
    same "$(lines '?mos_*')" "Cmos_edge rtc-cmos.c:4, cmos_interrupt rtc-cmos.c:3"
    spoil_debug_info
    same "$(lines '?mos_*')" "Cmos_edge rtc-cmos.c:4, cmos_interrupt rtc-cmos.c:3"
    truncate -s -3 cache/kprof/*.lines
    lacks "$(lines '?mos_*')" "Cmos_edge rtc-cmos.c:4"
}

@test "the cache is bounded, and leaves files alone that are not its own" {
    record
    rows rtc_cmos -p debug
    own=$(echo cache/kprof/*.sources)
    for i in {10..40}; do
        cp "$own" "cache/kprof/$i.sources"
        truncate -s 4M "cache/kprof/$i.sources"
        touch -d "$i minutes ago" "cache/kprof/$i.sources"
    done
    mv "$own" cache/kprof/copy.sources
    echo mine >cache/kprof/99.sources
    touch -d yesterday cache/kprof/{99,copy}.sources
    rows rtc_cmos -p debug
    same "$(ls cache/kprof)" "$(printf '%s\n' {10..24}.sources {99,copy}.sources "${own##*/}" | sort)"
    echo mine >"$own"
    same "$(rows rtc_cmos -p debug)" "$CMOS"
    same "$(<"$own")" mine
    same "$(XDG_CACHE_HOME=/dev/null/cache rows rtc_cmos -p debug)" "$CMOS"
}

@test "kp_top takes a built-in driver" {
    make_kernel
    use_replayed_machine
    printf '%s\n' "$KERNEL_LINE" repeat "sample 3 cmos_read kthread" "sample 1 Cmos_edge kthread" \
        "sample 6 net_receive kthread" "wait 10" >"$KPROF_REPLAY/script"
    kp start
    eventually eval "kp top --delay=100ms -n1 | grep -q cmos_read"
    for words in "rtc_cmos -p debug" "function:?mos_*"; do
        # shellcheck disable=SC2086 # several words
        output=$(set -f && kp top --delay=100ms -n1 $words | tr -s ' ')
        has "$output" " 75.0000 kthread cmos_read" " 25.0000 kthread Cmos_edge"
        lacks "$output" net_receive
    done
}
