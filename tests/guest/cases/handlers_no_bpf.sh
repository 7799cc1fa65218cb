# shellcheck shell=dash
# kernels: second
# modules: e1000 nvme
# drivers: handlers
# qemu: -device edu -blockdev null-co,node-name=null,read-zeroes=on -device nvme,drive=null,serial=1
# clock: instructions
kp_start --no-bpf --waits --image-path=/drivers
load_real_handlers
insmod /drivers/handlers.ko
kp_dump
run_handler interrupt 100 2000
run_handler hrtimer 100 1500
run_handler work 20 500
kp_stop
