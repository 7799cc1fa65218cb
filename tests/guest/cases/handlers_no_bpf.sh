# shellcheck shell=dash
# kernels: second
# modules: e1000 nvme
# drivers: handlers
# qemu: -device edu -blockdev null-co,node-name=null,read-zeroes=on -device nvme,drive=null,serial=1
# clock: instructions
kp_start --no-bpf --waits --image-path=/drivers
load_real_handlers
insmod /drivers/handlers.ko
# The daemon looks for a device's handler only once it has read of its first interrupt.
for _ in 1 2; do
    run_handler interrupt 1 10
    kp_dump
done
kp_control --mark=known
run_handler interrupt 100 2000
run_handler hrtimer 100 1500
run_handler work 20 500
kp_stop
