# shellcheck shell=dash
# kernels: x86
# drivers: handlers
# qemu: -device edu -blockdev null-co,node-name=null,read-zeroes=on -device nvme,drive=null,serial=1
# clock: instructions
run() {
    echo "$*" >/sys/module/handlers/parameters/run
}

kp_start --waits
insmod /drivers/handlers.ko
run interrupt 100 2000
kp_control --mark=short
run interrupt 1000 100
kp_control --mark=others
run delay 300 600
run hrtimer 100 1500
run timer 20 500
run work 20 500
run thread 100 1000
kp_control --mark=nested
run tasklet 20 1000
rmmod handlers
kp_stop
