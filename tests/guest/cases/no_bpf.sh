# shellcheck shell=dash
# kernels: second
# prepare: packed
insmod /drivers/dpCore.ko
kp_start --no-bpf --event=cpu-clock:2khz
insmod /drivers/dpNic.ko
# If insmod's file was missed, the daemon reads /proc/kallsyms, which takes an emulator seconds.
for _ in $(seq 30); do
    job shares 2
    kp_dump
    ! kp_report dpNic >/dev/null 2>&1 || break
done
job shares 200
job chain 20
rmmod dpNic
/usr/bin/insmod /drivers/packed/lifeB.ko.xz
kp_dump
# The task has the name of its module, as in cycle.
sh -c 'printf lifeB >/proc/$$/comm; echo 200000 >/sys/module/lifeB/parameters/setter_us'
/usr/bin/insmod /drivers/packed/lifeA.ko.zst
kp_control --mark=stripped
echo 200000 >/sys/module/lifeA/parameters/setter_us
kp_stop
rmmod lifeA
# The daemon sleeps through this one's life, and then finds a stripped copy before the file that was loaded.
kp_start --session-dir=twins --no-bpf --event=cpu-clock:2khz --image-path=/drivers/packed --image-path=/drivers/lifeA.ko
daemon=$(pidof kprofd)
kill -STOP "$daemon"
/usr/bin/insmod /drivers/lifeA.ko init_us=200000
rmmod lifeA
kill -CONT "$daemon"
kp_stop --session-dir=twins
