# shellcheck shell=dash
# kernels: none
# qemu: -serial null
FILE=/kernel/debug/usr/lib/debug/boot/vmlinux-$(uname -r)

kp_start --vmlinux="$FILE" --memory --driver=rtc_cmos,i8042,source:8250_core.c,8250_port.c
grep -E 'ttyS1|rtc0' /proc/interrupts >before
kp_control --mark=serial
stty -F /dev/ttyS1 115200
exec 3>/dev/ttyS1
dd if=/dev/zero bs=1k count=600 >&3
grep -E 'ttyS1|rtc0' /proc/interrupts >after
exec 3>&-
kp_control --mark=clock
for _ in $(seq 1500); do read -r _ </proc/driver/rtc; done
kp_stop

kp_calls rtc_cmos -p /kernel/debug/usr/lib/debug/boot --format=json -o calls.json -- \
    sh -c 'for _ in $(seq 25); do read -r _ </sys/class/rtc/rtc0/time; done'
kp_calls source:drivers/tty/serial/8250/ -p /kernel/debug/usr/lib/debug/boot --slow=serial8250_do_startup:1us -- \
    dd if=/dev/zero of=/dev/ttyS1 bs=1k count=16 >serial-calls
