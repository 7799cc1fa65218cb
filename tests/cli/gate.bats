#!/usr/bin/env bats
# kp_diff --summary and --run.
load cli
load replayed

# run_of LINE...: a run of 6 s at 1,000 packets a second, each with these lines. @ is the second's number.
run_of() {
    local second
    printf '%s\n' 'kernel work memcpy schedule msleep __kmalloc' "traffic eth0 ${PACKETS:-1000}" 'task 5 ping' \
        'load dpNic 1 0 dp_xmit dp_poll dp_intr dp_small'
    for second in {1..6}; do printf '%s\n' "${@//@/$second}" 'wait 1000'; done
    printf '%s\n' 'unload 0' 'wait 10'
}

USUAL=('sample 400 dp_xmit work' 'sample 300 dp_poll work' 'sample 5 dp_small work'
    'waited 50000 uninterruptible schedule msleep dp_xmit work' 'handled 200 50 hardirq dp_intr eth0 11'
    'allocate @000 512 __kmalloc dp_poll work' 'free @000')

# sides LINE...: four runs of the usual, and four with those lines too.
sides() {
    local run
    rm -rf old new
    for run in 1 2 3 4; do
        PACKETS=1000 run_of "${USUAL[@]}" | replay old $((1800000000 + run * 100))
        run_of "${USUAL[@]}" "$@" | replay new $((1800000050 + run * 100))
    done
}

gate() {
    kp diff --summary dpNic archive:old archive:new "$@"
}

# The verdict, and then what got worse.
worse() {
    gate --format=json "$@" | jq -r '[.verdict, (.rows[] | select(.verdict == "more") | "\(.figure) \(.symbol)")] | join(", ")'
}

@test "the same work passes, with a total for all that was recorded" {
    sides
    run -0 gate --fail-over=5
    has "$output" "Verdict: pass" "for each packet of eth0" "4 pairs of runs"
    has "$(gate --format=json | jq -r '[.rows[].figure] | join(" ") + " "')" "running " "elapsed.device " "waits " \
        "waits.count " "interrupts " "interrupts.count " "memory " "memory.count "
}

@test "a program's costs are not divided by the work of some device" {
    build_spin spin
    for side in old new; do
        { echo "traffic eth0 1000" && program_lines 100 spin && printf 'sample 100 spin_50\nwait 1000\n%.0s' {1..6}; } | DIR=$side replay_programs
    done
    same "$(kp diff --summary spin archive:old archive:new --format=json | jq -r '.rows[0].per')" second
}

@test "a driver's costs are not divided by the packets of another driver's card" {
    local side
    for side in old new; do
        run_of 'sample 400 dp_xmit work' 'handled 100 5 napi virtnet_poll eth0 0 done 40' |
            sed '/^load/a load virtio_net 2 1 virtnet_poll' | replay $side
    done
    same "$(gate --format=json | jq -r '.rows[0].per')" second
    rm -r old new
    for side in old new; do
        run_of 'sample 400 dp_xmit work' 'handled 100 5 napi dp_poll eth0 0 done 40' | replay $side
    done
    same "$(gate --format=json | jq -r '.rows[0].per')" packet
}

@test "half the packets in a run fail the gate, unless they carry the same bytes" {
    for run in 1 2 3 4; do
        PACKETS='1000 800' run_of "${USUAL[@]}" | replay old $((1800000000 + run * 100))
        PACKETS='500 800' run_of "${USUAL[@]}" | replay new $((1800000050 + run * 100))
        PACKETS='500 1600' run_of "${USUAL[@]}" | replay larger $((1800000050 + run * 100))
    done
    run -1 gate --per=run --fail-over=5
    kp diff --summary dpNic archive:old archive:larger --per=run --fail-over=5
}

@test "requests that fail, however quickly, fail the gate" {
    USUAL+=('requested 1000 200 read sda 32 done dp_xmit')
    sides 'requested 10 1 read sda 32 failed dp_xmit'
    same "$(worse)" "fail, requests.errors dp_xmit, requests.errors (total)"
}

@test "a few drops by the driver fail the gate, beside many by the stack under its poll" {
    USUAL+=('dropped 300 other eth0 NO_SOCKET work dp_poll')
    sides 'dropped 10 transmit eth0 NOT_SPECIFIED work dp_xmit'
    has "$(worse)" "fail, drops dp_xmit"
}

@test "late requests and new drops fail the gate" {
    USUAL+=('requested 1000 200 read sda 32 done dp_xmit')
    sides 'requested 4 50000 read sda 32 done dp_xmit'
    same "$(worse)" "fail, requests dp_xmit, requests (total)"
    sides 'requested 500 1 read sda 32 done dp_xmit'
    same "$(worse)" "fail, requests.count dp_xmit, requests.count (total)"
    sides 'dropped 50 transmit eth0 CONSUMED dp_poll'
    same "$(worse)" "fail, drops dp_poll, drops (total)"
}

@test "each kind of rise is found, at its place" {
    sides 'sample 150 memcpy dp_poll work'
    same "$(worse)" "fail, running dp_poll, running (total)"
    same "$(gate --format=json | jq -r '.rows[0] | "\(.callee) \(.change_percent)"')" "memcpy 50"
    run -1 gate --fail-over=5
    has "$output" "in dp_poll went from 300us to 450us for each packet"
    gate --fail-over=60
    gate --fail-over=5 -e dp_poll
    sides 'waited 40000 uninterruptible schedule msleep dp_poll work'
    same "$(worse)" "fail, waits dp_poll, waits (total)"
    sides 'handled 200 1 hardirq dp_intr eth0 11'
    same "$(worse)" "fail, interrupts.count dp_intr, interrupts.count (total)"
    sides 'allocate @500 64 __kmalloc dp_xmit work'
    same "$(worse)" "fail, memory.leaked dp_xmit, memory.leaked (total)"
}

@test "a driver that gets half as much done fails, also at the same cost for each run" {
    PACKETS=500 sides
    has "$(worse)" fail "elapsed.device (total)"
    same "$(worse --per=run)" "fail, elapsed.device (total)"
    has "$(gate --per=run 2>&1)" "0.50 times" --per=packet:eth0
}

@test "a row that is too small to matter to the total never fails" {
    sides 'sample 10 dp_small work'
    same "$(worse)" pass
    run -0 kp diff dpNic archive:old archive:new --fail-over=5
    has "$(grep dp_small <<<"$output")" more
}

@test "the total is compared when every row is under the threshold" {
    sides 'sample 150 dp_poll work'
    run -1 kp diff dpNic archive:old archive:new -t 90 --fail-over=5
    has "$output" "(total)" "the total costs over 5% more"
}

@test "the line is the new build's, though it has moved" {
    for side in old new; do
        { [[ $side == old ]] || seq -f 'int pad%g;' 20; } >dpNic.c
        printf '%s\n' 'void memcpy_(void), udelay(void);' 'void dp_xmit(void)' '{' 'memcpy_();' 'udelay();' '}' >>dpNic.c
        cc -O0 -g -c dpNic.c
        mkdir -p builds/$side
        ld -r --build-id -o builds/$side/dpNic.ko dpNic.o
        mapfile -t returns < <(objdump -d dpNic.o | grep -A1 -E '\s(call|bl)\s' | sed -nE '2,$s/^ *([0-9a-f]+):.*/\1/p')
        for run in 1 2 3 4; do
            printf '%s\n' 'kernel memcpy udelay' "load dpNic $PWD/builds/$side/dpNic.ko 0" "place first $((16#${returns[0]}))" \
                "place second $((16#${returns[-1]}))" 'sample 900 memcpy first' \
                "sample $([[ $side == old ]] && echo 100 || echo 700) udelay second" 'wait 2000' |
                replay $side $((1800000000 + run * 100))
        done
    done
    same "$(gate --per=run -p builds --format=json | jq -r '.rows[0] | "\(.verdict) \(.line) \(.callee)"')" "more dpNic.c:25 udelay"
}

@test "one run a side is not failed for what varies between runs, and a doubling still is" {
    for more in 100:0 700:1; do
        rm -rf old new
        run_of 'sample 700 dp_xmit work' | replay old
        run_of "sample $((700 + ${more%:*})) dp_xmit work" | replay new 1800000100
        run "-${more#*:}" gate --fail-over=5
    done
    has "$output" "Verdict: fail"
}

@test "a function that doubles does not pass, though three runs a side cannot make that sure" {
    same "$("$BATS_TEST_DIRNAME/diff-trials" summary 4 drift3 100 | cut -d' ' -f5,6)" "unsure=0 pass=0"
}

@test "one run that stalls does not hide what all the others show" {
    for run in {1..10}; do
        run_of 'sample 500 dp_xmit work' | replay old $((1800000000 + run * 100))
        run_of "sample $((run == 4 ? 5000 : 600 + run)) dp_xmit work" | replay new $((1800000050 + run * 100))
    done
    same "$(worse)" "fail, running dp_xmit, running (total)"
}

@test "in turns, drifting runs give no false alarm and no miss" {
    same "$("$BATS_TEST_DIRNAME/diff-trials" turns 2 drift 0 20 | cut -d' ' -f2-4)" $'0 fail=0 unjudged=0\n20 fail=2 unjudged=0'
}

@test "markdown has the verdict and the table, and names stay text" {
    sides 'load other 2 1 a|b<i>_c_' 'sample 150 a|b<i>_c_ dp_poll work' 'unload 1'
    gate --format=markdown >out.md
    has "$(head -1 out.md)" '**Verdict:** fail'
    has "$(lowdown out.md)" '<table>' '<td>a|b&#60;i&#62;_c_</td>' '<td>dp_poll</td>'
    has "$(kp diff dpNic archive:old archive:new --format=markdown | lowdown)" '<td>(total)</td>'
}

@test "--run takes turns until it is sure, and keeps the sessions if asked" {
    use_replayed_machine
    run -1 --separate-stderr kp_diff --run='echo old >>order; sleep 0.05' --run='echo new >>order; echo noise; sleep 0.5' \
        --record=--waits=0 --fail-over=5 --format=json --keep=kept dpNic
    same "$(jq -r '[.verdict, .per, .old.runs == .new.runs, any(.rows[]; .figure == "elapsed" and .verdict == "more")] | join(" ")' <<<"$output")" \
        "fail run true true"
    same "$(tail -n +3 order | xargs -n2 | sort -u | xargs)" "new old old new"
    same "$(kp_diff --summary --per=run --session-dir=kept --format=json dpNic 'session:old-*' 'session:new-*' | jq -c .rows)" \
        "$(jq -c .rows <<<"$output")"
}

@test "--run says what is wrong with its commands and options" {
    use_replayed_machine
    refused 1 "the new command" "status 3" -- kp_diff --run=true --run='exit 3' --record=--waits=0 dpNic
    refused 2 "give --run twice" -- kp_diff --run=true dpNic
    refused 2 "name no session" -- kp_diff --run=true --run=true dpNic session:old
    refused 1 "does not exist yet" -- kp_diff --run=true --run=true --keep=. dpNic
    refused 2 "--keep goes with --run" -- kp_diff --keep=kept dpNic
    refused 2 "every measure" -- kp_diff --summary --waits dpNic
}

@test "--run refuses a mistyped driver, device or output before it takes turns" {
    use_replayed_machine
    local turns=(kp_diff --run='echo >>runs; sleep 0.05' --run='sleep 0.05' --record=--waits=0)
    refused 1 "cannot write no/report.md" -- "${turns[@]}" -o no/report.md dpNic
    [[ ! -e runs ]]
    refused 1 "did you mean dpNic" -- "${turns[@]}" dpNix
    refused 1 "eth9 had no traffic" -- "${turns[@]}" --per=packet:eth9 dpNic
    run -1 "${turns[@]}" e1000
    has "$output" "e1000 was never loaded"
    lacks "$output" --session-dir
    same "$(wc -l <runs)" 3
}

@test "a --session-dir for each side is refused, and drops are not counted in bytes" {
    sides 'dropped 50 transmit eth0 CONSUMED dp_poll'
    refused 2 "archive:old archive:new" -- kp_diff --summary dpNic '{' --session-dir=old '}' '{' --session-dir=new '}'
    same "$(gate 2>/dev/null | awk '/^more .*dropped packets.*dp_poll/ { print $4 }')" 0.05
}
