# shellcheck shell=dash
# kernels: 6.1 6.12 rt? newest?
# drivers: stalling
# clock: instructions
# order: 6
run=/sys/module/stalling/parameters/run
hung=/proc/sys/kernel/hung_task_timeout_secs
echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
kp_start --waits
insmod /drivers/stalling.ko
for job in chain delay warn snapshot timeout; do
    echo $job >$run
done
echo 1 >$hung
echo hang >$run
echo 120 >$hung
kp_control --snapshot=by-hand
rmmod stalling
kp_stop
