# shellcheck shell=dash
# modules: e1000
# qemu: -icount shift=3,sleep=off -smp 1
# append: pci=noacpi
# seconds: 900
# The guest's half of `slow-board`. Each line of `timings` is a label, nanoseconds and an exit
# status, between tabs. The lines of `reading-commands` are added at the end.
now() {
    sed -n 's/^now at \([0-9]*\) .*/\1/p' /proc/timer_list
}

# timed LABEL COMMAND...
timed() {
    label=$1 status=0 start=$(now)
    shift
    "$@" || status=$?
    printf '%s\t%s\t%s\n' "$label" $(($(now) - start)) $status >>timings
}

# record_ping NAME OPTION...: into a directory that knows no build yet.
record_ping() {
    name=$1
    shift
    rm -rf /var/lib/kprof
    kp_record "$@" -- ping -q -A -w 2 10.9.9.2
    cp -r /var/lib/kprof "$name"
}

set_up_e1000
timed "kp_record -- true, the first time" kp_record -- true
timed "kp_record -- true" kp_record -- true
timed "kp_record --no-waits -- true" kp_record --no-waits -- true
timed "kp_record --no-waits --no-bpf -- true" kp_record --no-waits --no-bpf -- true

timed kp_start kp_start
ping -q -A -w 2 10.9.9.2
timed kp_dump kp_dump
timed kp_status kp_status
timed kp_stop kp_stop
timed "kp_calls e1000 -- true" kp_calls e1000 -- true

record_ping no-waits --no-waits
record_ping plain
kp_report --summary >summary
kp_record -- sh -c 'ping -q -A -w 1 10.9.9.2; kp_control --mark=half; ping -q -A -w 1 10.9.9.2'
tear_down_e1000
