# shellcheck shell=dash
# kernels: armhf
# clock: instructions
# drivers: dpSlow
# The kernel has no preemption, so it inlines spin_unlock_irq(), and it has no /proc/kcore.
kp_start --kernel-only
insmod /drivers/dpSlow.ko
for name in locked unlocked inline; do
    echo "$name 10" >/sys/module/dpSlow/parameters/run
done
