# shellcheck shell=dash
# kernels: second
# clock: instructions
# drivers: burst
# modules: e1000
# Fills each BPF ring while the daemon is held up, and then the table of what is live. A ring of 1 MiB
# has room for 630 waits, and the table has 218,000 slots. Each part leaves a session of its name.
run() {
    echo "$1 $2" >/sys/module/burst/parameters/run
}

# held_up COMMAND: the daemon reads nothing meanwhile.
held_up() {
    kill -STOP "$(pidof kprofd)"
    eval "$1"
    kill -CONT "$(pidof kprofd)"
    kp_dump
}

next_part() {
    rmmod burst
    kp_control --save="$1"
    insmod /drivers/burst.ko
}

kp_start --waits --memory --ring-size=64K
insmod /drivers/burst.ko
held_up 'run hold 4000; run churn 20000; run release 1; run leak 10'
next_part burst

run nest_fragments 300
next_part nested

held_up 'run sleep 1000; run queue 25000'
next_part waits

kp_control --pause
held_up 'run churn 2000; run sleep 1000; run queue 25000'
kp_control --resume
next_part paused

set_up_e1000
held_up 'ping -q -A -c 1500 10.9.9.2'
ping -q -A -c 500 10.9.9.2
tear_down_e1000
sleep 1
kp_control --save=e1000

for _ in 1 2 3; do
    run leak 100000
done
next_part full
kp_stop

kp_start --waits
run nap 3000
kp_control --save=marks
