# shellcheck shell=dash
# kernels: 6.1 6.12 newest
# clock: instructions
# drivers: queueing
kp_start --waits
insmod /drivers/queueing.ko
rmmod queueing
kp_stop
kp_start --waits --no-bpf --session-dir=/tmp/without-bpf --image-path=/drivers
insmod /drivers/queueing.ko
kp_stop --session-dir=/tmp/without-bpf
rmmod queueing
cp -r /tmp/without-bpf .
