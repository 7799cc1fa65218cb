# shellcheck shell=dash
# kernels: 5.10 6.1 6.12? rt newest arm64
# clock: instructions
# drivers: dpSlow
# programs: chrt
# seconds: 600
# On one CPU, so that the emulator's turns between the two do not stretch the known times.
taskset -p 1 $$ >/dev/null
kp_start --waits --memory
insmod /drivers/dpSlow.ko
taskset -p 1 "$(pidof dpSlow)" >/dev/null
# An interrupt's thread chooses its CPUs when it first runs.
echo "irq 1" >/sys/module/dpSlow/parameters/run
# Linux 7 lets no one move it, but that guest has no other CPU.
taskset -p 1 "$(grep -l '^irq/.*dpSlow' /proc/*/comm | cut -d/ -f3)" >/dev/null 2>&1 || [ "$(nproc)" = 1 ]
# If the daemon or the helper could preempt a job, its wait might be over before it had begun.
# A higher priority would preempt the timers' thread under PREEMPT_RT, and then wait for that too.
chrt --fifo --pid 1 "$(pidof dpSlow)"
for name in mutex rwsem completion queue sleep io; do
    chrt --fifo 1 sh -c "echo $name 10 >/sys/module/dpSlow/parameters/run"
done
for name in work tasklet irq allocate; do
    echo "$name 10" >/sys/module/dpSlow/parameters/run
done
cat /sys/module/dpSlow/parameters/truth >truth
echo "stuck 1" >/sys/module/dpSlow/parameters/run &
sleep 1
kp_control --mark=stuck
sleep 1
kp_control --mark=still
kp_dump
cp -r /var/lib/kprof while-stuck
kill $!
wait
rmmod dpSlow
