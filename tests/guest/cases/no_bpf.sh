# shellcheck shell=dash
insmod /drivers/dpCore.ko
kp_start --no-bpf --event=cpu-clock:4khz
insmod /drivers/dpNic.ko
sleep 2
job shares 200
job chain 20
rmmod dpNic
cycle 30 'init_us=2000 text_us=2000 exit_us=1000' /drivers/lifeA.ko /drivers/lifeB.ko >/dev/null
