# shellcheck shell=dash
# kernels: 6.1 6.12? newest?
# drivers: senders
# clock: instructions
kp_record -q -- insmod /drivers/senders.ko
