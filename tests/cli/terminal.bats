#!/usr/bin/env bats
# What the commands do for a person at a terminal, and for one who comes from perf.
load cli
load replayed
load tmux

LONG=dp_a_function_with_a_name_that_is_far_too_long_to_fit_on_one_line_of_a_terminal

record_sixty_functions() {
    local names=(f{1..60})
    {
        echo "kernel one two kthread"
        echo "load a_driver_with_a_rather_long_name 1 0 hot $LONG ${names[*]}"
        printf 'sample 400 hot %s kthread\n' one two
        echo "sample 140 $LONG kthread"
        printf 'sample 1 %s kthread\n' "${names[@]}"
        printf '%s\n' "wait 1000" flush
    } | replay "$DIR"
}

@test "on a terminal the header is short, rows fit, and the hottest are in colour unless NO_COLOR" {
    record_sixty_functions
    open_terminal 60 24 "kp_report -l -t 1"
    ends_with_status 0
    shows '^1000 samples of cpu-clock in 1.0 s$' '^ +800 +80.0000 +a_driver_w.*~ +hot$' '^Note: a timer'
    lacks "$SCREEN" "CPU:"
    same "$(screen -J | grep -c '[^ ]')" "$(screen | grep -c '[^ ]')" # no line ran over
    has "$(tr -d ' \n' <<<"$SCREEN")" "$LONG"
    has "$(screen -e | grep hot)" $'\e[31m'
    open_terminal 60 24 "NO_COLOR=1 kp_report -l -t 1"
    ends_with_status 0
    lacks "$(screen -e)" $'\e'
    open_terminal 60 24 "sh -c 'kp_report -l >piped; kp_report -l -o named'"
    ends_with_status 0
    same_output cat piped -- kp report -l
    same_output cat named -- kp report -l
}

@test "only long output goes to the pager, and none is lost if there is no pager" {
    record_sixty_functions
    open_terminal 120 24 "kp_report -l"
    shows ' hot$' '^:$'
    press q
    ends_with_status 0
    for command in "kp_report -l -t 1" "kp_report -l --no-pager" "KPROF_PAGER= kp_report -l"; do
        open_terminal 120 24 "PAGER='tee paged' $command"
        ends_with_status 0
        has "$(screen -S -100)" " hot"
        [[ ! -e paged ]]
    done
    open_terminal 120 24 "PAGER=no-such-pager kp_report -l"
    ends_with_status 0
    same "$(screen -S -100 | grep -c ' f[0-9]*$')" 60
}

@test "a tree has one root for a function, in a pipe as on a terminal" {
    record_sixty_functions
    same "$(kp report --tree -i hot | awk '/ hot$/ { print $1 }')" 800
    open_terminal 100 24 "kp_report --tree -i hot"
    ends_with_status 0
    same "$(awk '/ hot$/ { print $1 }' <<<"$SCREEN")" 800
}

@test "a command that takes over two seconds says so, and clears that line" {
    use_replayed_machine
    kp start
    daemon=$(daemon_state pid)
    kill -STOP "$daemon"
    open_terminal 80 24 kp_dump
    shows '^kp_dump: working, [2-9] s' || { kill -CONT "$daemon" && false; }
    kill -CONT "$daemon"
    ends_with_status 0
    lacks "$SCREEN" working
}

@test "-h is --help, but for kp_control, where it is opcontrol's --shutdown" {
    for command in "$BUILD"/kprofd "$BUILD"/kp_*; do
        [[ $command == */kp_control ]] || same_output "$command" -h -- "$command" --help
    done
    refused 2 kp_stop --help -- kp control -h
}

@test "perf's options work, or are answered with kprof's spelling" {
    use_replayed_machine
    kp record -q -a -g --duration=100ms
    same_output kp report --children --stdio -- kp report --inclusive
    same_output kp report -l --no-children -- kp report -l
    has "$(kp report -a)" "cum. samples"
    refused 2 -F "--event=cycles:999hz" -- kp record -F 999 -- true
    refused 2 "--callgraph=DEPTH" -- kp start --call-graph dwarf
    refused 2 "--session-dir" -- kp record -o perf.data -- true
    refused 2 "--by=task,image" -- kp report --sort comm,dso
    refused 2 "--by=task,image,symbol" -- kp report --sort overhead,comm,pid,dso,symbol
    refused 2 "kp_report --tree" -- kp annotate -g
    refused 2 "press c" -- kp top --call-graph=fp
}
