#!/usr/bin/env bats
load cli

# script SEED BUILD FACTOR [PACKETS]: ten noisy seconds; FACTOR scales the cost of dp_b alone.
script() {
    awk -v seed="$1" -v build="$2" -v factor="$3" -v packets="${4:-1000}" '
        function noisy(mean) { return int(mean * (0.95 + rand() / 10) + sqrt(mean) * 3.4 * (rand() - 0.5)) }
        BEGIN {
            srand(seed)
            print "kernel work\ntraffic eth0", packets
            print "load dpNic", build, 0, build == 1 ? "dp_a dp_b dp_c" : "dp_new dp_c dp_b dp_a"
            for (second = 0; second < 10; second++)
                printf "sample %d dp_a\nsample %d dp_b\nsample %d dp_c\nwait 1000\n", noisy(500), noisy(300 * factor), noisy(20)
        }'
}

# add NAME SCRIPT-ARGUMENT...: a saved session with one run.
add() {
    script "${@:2}" | replay "$DIR" $((1800000000 + $2 * 100))
    kp control --save="$1"
}

# compared JQ-FILTER ARGUMENT...: a failure gives a result that no test expects.
compared() {
    local json
    json=$(kp diff --format=json "${@:2}" 2>/dev/null) && jq -er "$1" <<<"$json" || echo "kp_diff failed"
}

# The rows that are not noise, or "none".
flagged() {
    compared '[.rows[1:][] | select(.verdict != "noise") | "\(.symbol) \(.verdict)"] | if . == [] then "none" else join(", ") end' "$@"
}

@test "of 8 pairs of runs, no unchanged one fails the gate and each 20% regression does" {
    same "$("$BATS_TEST_DIRNAME/diff-trials" rows 8 steady 0 20 | cut -d' ' -f2,3,6)" $'0 fail=0 pass=8\n20 fail=8 pass=0'
}

@test "a module's name alone compares its last two builds, by name and not by address" {
    script 1 1 1 | replay "$DIR" 1800000000
    refused 1 "only one build" -- kp diff dpNic
    script 2 2 1.2 | replay "$DIR" 1800000100
    same "$(flagged dpNic)" "dp_b more"
    has "$(kp diff dpNic 2>&1)" "comparing build" "it is one run" old/second
    kp diff dpNic --fail-over=40
    run -1 kp diff dpNic --fail-over=10
    has "$output" "dp_b costs over 10% more"
}

@test "with several runs a side, what differs between runs is noise" {
    seed=0
    for run in a1:0.6 a2:1.8 a3:1 b1:1.7 b2:0.7 b3:1.3; do
        add "${run%:*}" $((++seed)) 1 "${run#*:}"
    done
    same "$(flagged session:a1 session:b1)" "dp_b more"
    same "$(flagged '{' 'session:a*' '}' '{' 'session:b*' '}')" none
    has "$(kp diff 'session:a*' 'session:b*')" "3 runs"
}

@test "archives and time ranges are sides too" {
    add old 1 1 1
    kp archive -o old.kpa session:old
    { script 2 1 1 && echo mark later && script 3 1 1.5 | grep -E '^(sample|wait)'; } | replay "$DIR"
    same "$(flagged '{' old.kpa '}' '{' until:later '}')" none
    same "$(flagged dpNic '{' until:later '}' '{' since:later '}')" "dp_b more"
    refused 2 "{ until:later } { since:later }" -- kp diff dpNic until:later since:later
}

@test "per packet, the same time for half the packets is a regression" {
    add old 1 1 1 2000
    add new 2 1 1 1000
    same "$(flagged session:old session:new)" none
    has "$(flagged session:old session:new --per=packet:eth0)" "dp_a more" "dp_b more"
}

@test "kp_report takes opreport's braces" {
    printf 'kernel a b c\nsample 30 a\nsample 70 b\nwait 1000\n' | replay "$DIR"
    kp control --save=old
    printf 'kernel a b c\nsample 75 a\nsample 25 c\nwait 1000\n' | replay "$DIR" 1800000100
    has "$(kp report -l '{' session:old '}' '{' '}' | tr -s ' ')" "75 75.0000 +150.0000 vmlinux a" "+++ vmlinux c" "--- vmlinux b"
}

@test "either side of a mark, each side takes the build that ran then" {
    { script 1 1 1 && printf 'unload 0\nwait 1\n' && script 2 2 1.2 | sed '1d; 3a sample 1 dp_new\nwait 100\nmark later'; } | replay "$DIR"
    same "$(flagged dpNic '{' until:later '}' '{' since:later '}')" "dp_b more"
    mapfile -t labels < <(report '.rows[].image' --by=image | sort)
    has "$(flagged "${labels[@]}")" dp_b
}

@test "a comparison that cannot be made does not pass" {
    script 1 1 1 | replay "$DIR"
    kp control --save=old
    script 2 2 1.2 | head -n 7 | replay "$DIR" 1800000100
    refused 1 "no row is left" -- kp diff session:old session:current -i dp_typo
    refused 1 "No such file" -- kp diff old/dpNic.ko new/dpNic.ko
    same "$(kp diff --format=json session:old session:current | jq -r '[.rows[].verdict] | unique[]')" unsure
    run -1 kp diff session:old session:current --fail-over=500
    has "$output" "too short to judge" "record 5 s or more"
}

@test "a long side in which the driver hardly ran is not told to be longer" {
    script 1 1 1 | replay "$DIR"
    kp control --save=old
    { script 2 2 1 | head -n 7 && printf 'sample 9 work\nwait 1000\n%.0s' {1..6}; } | replay "$DIR" 1800000100
    run -1 kp diff dpNic session:old session:current --fail-over=500
    has "$output" "nothing is flagged; keep the selected code busy" "judge noise; keep the selected code busy"
    lacks "$output" "record 5 s"
}

@test "a run with another event does not dilute the cost" {
    add old 1 1 1
    script 1 1 1 | replay "$DIR" 1800001000
    script 3 1 1 | sed '1a event cs' | replay "$DIR" 1800002000
    same "$(change session:old session:current)" "0 noise"
}

@test "the slivers that flushes leave do not break a steady run apart" {
    script 1 1 1 | sed 's/^wait 1000$/wait 1001\nflush/' | replay "$DIR"
    has "$(kp diff dpNic session:current session:current)" "Old: 8.009 s"
}

@test "functions that -i or -e leave out count in no share, total or limit" {
    add old 1 1 1
    add new 2 2 3
    run -1 kp diff session:old session:new --fail-over=20 -e dp_a
    has "$output" "dp_b costs over 20% more"
    for view in --by=symbol --by=image; do
        kp diff session:old session:new $view --fail-over=20 -e dp_b
    done
    same "$(kp diff --format=json session:old session:new -i dp_b | jq -c '[.rows[] | [.new_percent, .new_samples]] | unique')" \
        "[[100,$(samples dp_b session:new)]]"
}

# seconds COUNT LINE...: that many seconds, each with these lines.
seconds() {
    local i
    for ((i = 0; i < $1; i++)); do printf '%s\n' "${@:2}" 'wait 1000'; done
}

# build NUMBER [FUNCTION]...
build() {
    echo "load dpNic $1 0 dp_a ${*:2}"
}

change() {
    compared '.rows[0] | "\(.change_percent | round) \(.verdict)"' "$@"
}

@test "work that comes more often is a regression, but a pause for editing is none" {
    {
        printf 'kernel work\ntraffic eth0 1000\n' && build 1
        for _ in {1..8}; do seconds 1 'sample 50 dp_a' && seconds 4; done
        echo unload 0 && build 2 && seconds 20 'sample 50 dp_a'
        echo unload 0 && build 3 && seconds 10 'sample 50 dp_a' && seconds 30 'sample 1 dp_a' && seconds 10 'sample 50 dp_a'
    } | replay "$DIR"
    mapfile -t builds < <(report '.rows[].build_id' --by=time,image | uniq)
    same "$(change "build:${builds[0]}" "build:${builds[1]}" --per=packet:eth0)" "400 more"
    has "$(change "build:${builds[0]}" "build:${builds[1]}")" more
    same "$(change dpNic)" "0 noise"
}

@test "short bursts that fall differently on the slices are no change" {
    {
        echo kernel work && build 1
        for _ in {1..8}; do seconds 2 'sample 100 dp_a' && seconds 3; done
        echo mark later
        for _ in {1..8}; do seconds 1 'sample 50 dp_a' && seconds 1 'sample 100 dp_a' && seconds 1 'sample 50 dp_a' && seconds 2; done
    } | replay "$DIR"
    same "$(change dpNic '{' until:later '}' '{' since:later '}')" "4 noise"
}

@test "two runs a side that cannot rule out a doubling do not pass" {
    seed=0
    for run in a1:1 a2:1.1 b1:2 b2:2.2; do
        add "${run%:*}" $((++seed)) 1 "${run#*:}"
    done
    run -1 kp diff 'session:a*' 'session:b*' --fail-over=10
    has "$output" unsure "record three or more"
}

@test "slices that were merged into minutes are single trials" {
    { echo kernel work && echo limit 30000 && for minute in {1..8}; do
        awk -v seed="$minute" 'BEGIN { srand(seed); for (i = 0; i < 60; i++) print "task " int(rand() * 9) " t\nsample " int(rand() * 200) " work\nwait 1000\nflush" }'
    done; } | replay "$DIR"
    has "$(kp report)" "merged into minutes"
    start=$(report '[.rows[] | select(.duration_ns == 60e9)][0].time_ns / 1e9' --by=time)
    has "$(change '{' "since:@$start" "until:@$((start + 60))" '}' '{' since:@1800000470 '}')" unsure
}

# bursts COUNT: each is 12 s of work, and 12 s of none.
bursts() {
    for _ in $(seq "$1"); do seconds 12 'sample 3 dp_a' && echo wait 12000; done
}

@test "bursts that are days old cost what today's do" {
    { echo kernel work && build 1 && echo wait 7200000 && bursts 3 && echo wait $((6 * 86400000)); } | replay "$DIR"
    kp control --save=long
    { echo kernel work && build 1 && bursts 10; } | replay "$DIR" 1801000000
    same "$(compared '.rows[0] | "\(.old_cost) \(.new_cost) \(.verdict)"' dpNic session:long session:current)" "3000000 3000000 noise"
    same "$(compared .old.compared_ns dpNic session:long session:current)" $((3 * 10 * 1000000000))
}

@test "bursts that were merged into minutes with their pauses give no wrong cost" {
    { echo kernel work && echo limit 20000 && build 1 && bursts 30 | sed '/^wait/aflush'; } | replay "$DIR"
    kp control --save=merged
    { echo kernel work && build 1 && bursts 10; } | replay "$DIR" 1801000000
    same "$(compared '.rows[0] | "\(.old_cost) \(.new_cost) \(.verdict)"' dpNic session:merged session:current)" "3000000 3000000 noise"
    has "$(compared '.warnings[]' dpNic session:merged session:current)" "old side that was merged into minutes" "left out"
    refused 1 "old side's work was merged" --per= -- kp diff dpNic '{' session:merged until:@1800000120 '}' '{' session:current '}'
    same "$(compared '.warnings | length' dpNic session:current session:current)" 0
}

@test "functions match across the compiler's suffixes, and cold parts stay apart" {
    { echo kernel work && build 1 f f.cold g.part.1 && seconds 8 'sample 100 f' 'sample 100 f.cold' 'sample 100 g.part.1'; } | replay "$DIR"
    { echo kernel work && build 2 f.isra.0 f.isra.0.cold g.part.7 &&
        seconds 8 'sample 100 f.isra.0' 'sample 100 f.isra.0.cold' 'sample 100 g.part.7'; } | replay "$DIR" 1800000100
    same "$(kp diff --format=json dpNic 2>/dev/null | jq -r '[.rows[1:][] | "\(.symbol) \(.change_percent)"] | join(" ")')" "f 0 f.cold 0 g.part 0"
}

@test "an archive or a time range that both sides share narrows the builds" {
    {
        echo kernel work && build 1 dp_b && seconds 10 'sample 500 dp_b' && echo unload 0
        build 2 dp_b && seconds 10 'sample 600 dp_b' && printf 'mark third\nunload 0\n'
        build 3 dp_b && seconds 10 'sample 900 dp_b'
    } | replay "$DIR"
    same "$(change dpNic --until=third -i dp_b), $(change dpNic until:third -i dp_b)" "20 more, 20 more"
    kp archive -o all.kpa
    mapfile -t builds < <(kp diff --format=json dpNic 2>/dev/null | jq -r '.old.builds[], .new.builds[]')
    same "$(DIR=nowhere change dpNic all.kpa)" "50 more"
    same "$(DIR=nowhere change all.kpa "build:${builds[0]}" "build:${builds[1]}")" "50 more"
}

@test "what is wrong with the old side is told too" {
    add old 1 1 1
    add new 2 1 1
    echo damage | dd of="$(echo "$DIR"/samples/old/journal*)" bs=1 seek=1 conv=notrunc status=none
    script 3 1 1 | replay "$DIR" 1800000300
    kp control --save=other
    run -0 --separate-stderr kp diff '{' session:old,other '}' '{' session:new '}'
    has "$output" "Note: on the old side, 1 damaged"
    has "$(kp diff --format=json '{' session:old,other '}' '{' session:new '}' 2>/dev/null | jq -r '.old.notes[]')" damaged
}

@test "light work after a heavy start still counts" {
    for side in 1:15 2:30; do
        { echo kernel work && build "${side%:*}" f && seconds 5 'sample 1000 dp_a' && seconds 60 "sample ${side#*:} f"; } |
            replay "$DIR" "1800000${side%:*}00"
    done
    same "$(change dpNic -i f)" "100 more"
}

@test "the packets of a load that got no sample count too" {
    {
        printf 'kernel work\ntraffic eth0 1000\n'
        for load in {1..4}; do build 1 && seconds 3 'sample 20 dp_a' && echo unload 0; done
        for load in {1..4}; do build 2 && seconds 3 "sample $((load == 2 ? 20 : 0)) dp_a" && echo unload 0; done
    } | replay "$DIR"
    same "$(change dpNic --per=packet:eth0 | cut -d' ' -f1)" -75
}

# side NAME: saves the script on stdin, after a kernel and the first build, as a session.
side() {
    echo "$1" >>sides
    { echo kernel work memcpy && build 1 && cat; } | replay "$DIR" $((1800000000 + $(wc -l <sides) * 1000))
    kp control --save="$1"
}

# at RATE...: a second for each, with that many samples.
at() {
    local rate
    for rate; do seconds 1 "sample $rate dp_a"; done
}

@test "the estimate and its error are those of a ratio over the stretches" {
    at 900 1100 900 1100 | side old
    at 1900 2100 1900 2100 | side new
    # Each side's variance is (4 * 100^2 / 3) / 4, so the error is sqrt(2 * 10000 / 3) of 1000.
    same "$(compared '.rows[0] | [.old_cost, .new_cost, .change_percent, (.error_percent * 1000 | round), .verdict] | join(" ")' session:old session:new)" \
        "1000000000 2000000000 100 8165 more"
}

@test "a last slice with work and no traffic neither hides a rise nor makes one" {
    { echo traffic eth0 1000 && seconds 10 'sample 20 dp_a'; } | side old
    for pair in same:20 worse:200; do
        { echo traffic eth0 1000 && seconds 10 "sample ${pair#*:} dp_a" && echo traffic eth0 0 && seconds 2 'sample 2000 dp_a'; } | side "${pair%:*}"
    done
    same "$(change dpNic session:old session:worse --per=packet:eth0)" "900 more"
    run -1 kp diff dpNic session:old session:worse --per=packet:eth0 --fail-over=100
    has "$output" "dp_a costs over 100% more" "0 old and 1 new stretches" "would be +2900%"
    same "$(change dpNic session:old session:same --per=packet:eth0)" "0 noise"
    kp diff dpNic session:old session:same --per=packet:eth0 --fail-over=10
}

@test "an outlier on either side, or inside one of several runs, does not swamp the estimate" {
    at 100 100 100 9000 100 100 100 100 | side old
    at 200 200 200 200 200 200 200 0 | side new
    same "$(change session:old session:new)" "100 more"
    for run in 1 2; do
        seconds 8 'sample 100 dp_a' | side "old$run"
        seconds 8 'sample 200 dp_a' | side "new$run"
    done
    same "$(compared '[.old.runs, .rows[0].change_percent, .rows[0].verdict, .rows[0].outliers] | join(" ")' 'session:old*' 'session:new*')" "3 100 more 2"
}

@test "spikes that keep coming are part of the cost" {
    seconds 16 'sample 100 dp_a' | side old
    at 100 100 3000 100 100 100 100 3000 100 100 100 100 3000 100 100 100 | side new
    same "$(change session:old session:new)" "544 unsure"
    run -1 kp diff session:old session:new --fail-over=50
    has "$output" "cannot tell"
}

@test "what the data cannot tell is never noise, and does not pass" {
    at 100 900 50 700 200 850 | side old
    at 1500 100 1300 300 90 1400 | side wild
    at 850 200 700 50 900 100 | side alike
    same "$(change session:old session:wild)" "68 unsure"
    for new in wild alike; do
        run -1 kp diff session:old "session:$new" --fail-over=10
        has "$output" "the data cannot tell whether"
    done
    at 1 0 1 0 0 0 | side few
    at 1 2 1 1 0 1 | side more
    same "$(change session:few session:more)" "200 unsure"
}

@test "cost that moved into callees is a rise with --inclusive, and a warning without" {
    {
        echo kernel work memcpy && build 1 && seconds 8 'sample 200 dp_a work' 'sample 20 memcpy dp_a work' && echo unload 0
        build 2 && seconds 8 'sample 110 dp_a work' 'sample 770 memcpy dp_a work'
    } | replay "$DIR"
    same "$(change dpNic), $(change dpNic --inclusive)" "-45 less, 300 more"
    same "$(flagged dpNic --inclusive)" "memcpy more, dp_a more"
    has "$(kp diff dpNic 2>&1 >/dev/null)" "(-45%)" "+300%" "add --inclusive"
    lacks "$(kp diff dpNic --inclusive 2>&1)" warning
    run -1 kp diff dpNic --inclusive --fail-over=100
    has "$output" "costs over 100% more"
}

@test "a newest build that is only a caller is not passed over" {
    {
        echo kernel work memcpy
        for number in 1 2; do build $number && seconds 6 'sample 100 dp_a' && echo unload 0; done
        build 3 && seconds 6 'sample 400 memcpy dp_a'
    } | replay "$DIR"
    same "$(change dpNic --inclusive)" "300 more"
    run -1 kp diff dpNic
    has "$output" "the new side" "--inclusive"
    same "$(samples memcpy --inclusive dpNic 2>/dev/null)" 2400
}

@test "--per=io: divides by completed requests" {
    { echo disk nvme0n1 2000 && seconds 8 'sample 100 dp_a'; } | side old
    { echo disk nvme0n1 500 && seconds 8 'sample 100 dp_a'; } | side new
    same "$(compared '[.per, (.rows[0] | .old_cost, .new_cost, .verdict)] | join(" ")' dpNic session:old session:new --per=io:/dev/nvme0n1)" "io 50000 200000 more"
    same "$(report '.rows[0].cost_per_io' dpNic session:old --per=io:nvme0n1)" 50000
    refused 1 "these had: nvme0n1" -- kp diff session:old session:new --per=io:sda
}

@test "sides that were not recorded alike are said to be so" {
    seconds 4 'sample 100 dp_a' | side old
    seconds 4 'sample 100 dp_a' | side same
    same "$(compared '.warnings | length' session:old session:same)" 0
    number=0
    for pair in 'cpu-clock:1000hz:k=in kernel code only' 'cpu-clock:2000hz=every 500 us' 'task-clock:1000hz=task-clock'; do
        number=$((number + 1))
        { echo "event ${pair%=*}" && seconds 4 'sample 100 dp_a'; } | side "new$number"
        has "$(kp diff session:old "session:new$number" 2>&1 >/dev/null)" "did not record the same things" "${pair#*=}"
    done
}
