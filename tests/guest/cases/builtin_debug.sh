# shellcheck shell=dash
# kernels: none
# modules: e1000
# qemu: -chardev null,id=second -device isa-serial,chardev=second,index=1
FILE=/kernel/debug/usr/lib/debug/boot/vmlinux-$(uname -r)

set_up_e1000
kp_start --vmlinux="$FILE" --waits --memory --driver=rtc_cmos,i8042,source:8250_core.c,8250_port.c
grep -E 'ttyS1|rtc0' /proc/interrupts >before
kp_control --mark=serial
stty -F /dev/ttyS1 115200
exec 3>/dev/ttyS1
dd if=/dev/zero bs=1k count=300 >&3
grep -E 'ttyS1|rtc0' /proc/interrupts >after
exec 3>&-
kp_control --mark=clock
for _ in $(seq 1000); do read -r _ </proc/driver/rtc; done
kp_control --mark=probe
driver=/sys/bus/pnp/drivers/rtc_cmos
device=$(basename $driver/00:*)
echo "$device" >$driver/unbind
echo "$device" >$driver/bind
for file in unbind bind; do
    echo serial8250 >/sys/bus/platform/drivers/serial8250/$file
done
kp_control --mark=network
ping -q -A -c 500 10.9.9.2
kp_stop
tear_down_e1000

# shellcheck disable=SC2016 # for the inner shell
kp_calls rtc_cmos -p /kernel/debug/usr/lib/debug/boot --format=json -o calls.json -- \
    sh -c 'for _ in $(seq 25); do cat /sys/class/rtc/rtc*/time; done' >/dev/null
kp_calls source:drivers/tty/serial/8250/ -p /kernel/debug/usr/lib/debug/boot --slow=serial8250_do_startup:1us -- \
    dd if=/dev/zero of=/dev/ttyS1 bs=1k count=16 >serial-calls
