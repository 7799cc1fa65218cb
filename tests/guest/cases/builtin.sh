# shellcheck shell=dash
# kernels: second
# Debian builds in rtc-cmos, 8250 and the tty layer. There is no vmlinux here, and no ranges.
read_clock() {
    for _ in $(seq "$1"); do read -r _ </sys/class/rtc/rtc0/time; done
}

# Each opening allocates a tty_struct and its line discipline, and a work item serves the alarm.
kp_start --memory --driver='function:alloc_tty_struct,rtc_timer_do_work,cmos_*'
for _ in $(seq 20); do : </dev/tty9; done
echo +1 >/sys/class/rtc/rtc0/wakealarm
until [ -z "$(cat /sys/class/rtc/rtc0/wakealarm)" ]; do read_clock 50; done
kp_stop

# shellcheck disable=SC2016 # for the inner shell
kp_calls 'function:cmos_*' --format=json -o calls.json -- \
    sh -c 'for _ in $(seq 25); do read -r _ </sys/class/rtc/rtc0/time; done'
! kp_calls rtc_cmos -- touch ran 2>refusals
! kp_calls vmlinux -- touch ran 2>>refusals
! kp_start --driver=function:schedule 2>>refusals
