# shellcheck shell=dash
# kernels: 6.1 6.12 newest
# clock: instructions
# drivers: queueing
kp_start --waits
insmod /drivers/queueing.ko
rmmod queueing
