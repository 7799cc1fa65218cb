# shellcheck shell=dash
# The guest's half of tests/bench/callers.
tracing=/sys/kernel/tracing
second=$tracing/instances/second

# loops LABEL: appends lines of "NANOSECONDS-A-CALL LABEL" to costs.
loops() {
    for _ in 1 2 3; do echo entry 5000 >/sys/module/timed/parameters/run; done
    dmesg -c | awk -v label="$1" '/timed: loop/ { print $NF / 5000, label }' >>costs
}

# with_events LABEL EVENT...
with_events() {
    printf '%s\n' "$2" ${3:+"$3"} >>$tracing/dynamic_events
    echo 1 >$second/events/bench/enable
    loops "$1"
    echo 0 >$second/events/bench/enable
    echo >$tracing/dynamic_events
}

insmod /drivers/dpCore.ko
insmod /drivers/timed.ko
mkdir $second
echo timed_target >$tracing/set_ftrace_filter
echo timed_target >$second/set_ftrace_filter
loops untraced
echo function_graph >$tracing/current_tracer
loops "function_graph, no caller"
echo function >$second/current_tracer
loops "and the function tracer"
echo 1 >$second/options/func-no-repeats
loops "and that with func-no-repeats"
echo 0 >$second/options/func-no-repeats
echo 0 >$second/tracing_on
loops "and that writing nothing"
echo nop >$second/current_tracer
echo nop >$tracing/current_tracer
echo 1 >$second/tracing_on
echo function >$second/current_tracer
# The function is empty, so it returns right behind its endbr64 and its call of __fentry__.
with_events "function tracer, return probed" "p:bench/back timed_target+9"
echo nop >$second/current_tracer
with_events "kprobe and kretprobe" "p:bench/call timed_target" "r:bench/back timed_target"
with_events "two fprobe events" "f:bench/call timed_target" "f:bench/back timed_target%return"
