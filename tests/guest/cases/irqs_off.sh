# shellcheck shell=dash
# kernels: x86
# clock: instructions
# drivers: dpSlow
taskset -p 1 $$ >/dev/null
kp_start --kernel-only
insmod /drivers/dpSlow.ko
run=/sys/module/dpSlow/parameters/run
echo "locked 50" >$run
echo "unlocked 50" >$run
echo "inline 30" >$run
# The daemon sleeps until its slice ends, so these windows are still in the ring when it is told to stop.
kp_control --mark=last
echo "inline 20" >$run
killall kprofd
kp_stop
cat /sys/module/dpSlow/parameters/truth >truth
rmmod dpSlow
