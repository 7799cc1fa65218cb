# shellcheck shell=dash
# kernels: none
# programs: trace-cmd tests/bench/handover
# clock: instructions
# For tests/bench/stalls: each line of `costs` has a name, the median handover, and the recorder's CPU time.
cpu_time() {
    for pid; do cat "/proc/$pid"/task/*/schedstat; done | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# measure NAME [RECORDER-PID]...
measure() {
    name=$1
    shift
    before=$(cpu_time "$@")
    echo "$name $(handover 25000) $(($(cpu_time "$@") - before))" >>costs
}

measure alone
kp_start --waits --event=cpu-clock:10hz
handover 10000 >/dev/null
measure kprof "$(kp_status | sed -n 's,^pid: ,,p')"
kp_stop
trace-cmd record -o /tmp/trace.dat -e sched_switch -e sched_waking -e 'irq_handler_*' -e 'workqueue_*' \
    -e 'hrtimer_expire_*' -e 'timer_expire_*' -e block_rq_issue -e block_rq_complete >/tmp/log 2>&1 &
tracer=$!
# It has a process for each CPU, and turns tracing on once those read. Its message of that stays in a buffer.
until [ "$(pidof trace-cmd | wc -w)" -gt 1 ] && grep -q 1 /sys/kernel/tracing/tracing_on; do
    kill -0 $tracer
    sleep 0.1
done
# shellcheck disable=SC2046 # a list
measure trace-cmd $(pidof trace-cmd)
kill -KILL $tracer
