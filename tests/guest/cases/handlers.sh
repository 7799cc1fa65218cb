# shellcheck shell=dash
# kernels: 5.10 second rt newest
# drivers: handlers
# qemu: -device edu -blockdev null-co,node-name=null,read-zeroes=on -device nvme,drive=null,serial=1
# clock: instructions
kp_start --waits
insmod /drivers/handlers.ko
run_handler interrupt 100 2000
kp_control --mark=short
run_handler interrupt 1000 100
kp_control --mark=others
run_handler delay 300 600
run_handler hrtimer 100 1500
run_handler timer 20 500
run_handler work 20 500
run_handler thread 100 1000
kp_control --mark=nested
run_handler tasklet 20 1000
rmmod handlers
kp_stop
