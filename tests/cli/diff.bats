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

flagged() {
    kp diff --format=json "$@" 2>/dev/null | jq -r '[.rows[] | select(.verdict != "noise" and .symbol != "(total)") | "\(.symbol) \(.verdict)"] | join(", ")'
}

@test "unchanged builds are not flagged, and a 20% regression is, over 20 pairs of runs" {
    alarms=0
    for seed in {1..20}; do
        add "old$seed" $((seed * 3)) 1 1
        add "same$seed" $((seed * 3 + 1)) 2 1
        add "worse$seed" $((seed * 3 + 2)) 2 1.2
        [[ -z $(flagged "session:old$seed" "session:same$seed") ]] || alarms=$((alarms + 1))
        has "$(flagged "session:old$seed" "session:worse$seed")" "dp_b more"
    done
    # The test allows 1 false alarm in 100 comparisons.
    holds "$alarms <= 1"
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
    same "$(flagged '{' 'session:a*' '}' '{' 'session:b*' '}')" ""
    has "$(kp diff 'session:a*' 'session:b*')" "3 runs"
}

@test "archives and time ranges are sides too" {
    add old 1 1 1
    kp archive -o old.kpa session:old
    { script 2 1 1 && echo mark later && script 3 1 1.5 | grep -E '^(sample|wait)'; } | replay "$DIR"
    same "$(flagged '{' old.kpa '}' '{' until:later '}')" ""
    same "$(flagged dpNic '{' until:later '}' '{' since:later '}')" "dp_b more"
    refused 2 "{ until:later } { since:later }" -- kp diff dpNic until:later since:later
}

@test "per packet, the same time for half the packets is a regression" {
    add old 1 1 1 2000
    add new 2 1 1 1000
    same "$(flagged session:old session:new)" ""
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
}

@test "a run with another event does not dilute the cost" {
    add old 1 1 1
    script 2 1 1 | replay "$DIR" 1800001000
    script 3 1 1 | sed '1a event cs' | replay "$DIR" 1800002000
    near "$(kp diff --format=json session:old session:current 2>/dev/null | jq '.rows[0].change_percent')" 0 5
}

@test "the slivers that flushes leave do not break a steady run apart" {
    script 1 1 1 | sed 's/^wait 1000$/wait 1001\nflush/' | replay "$DIR"
    has "$(kp diff dpNic session:current session:current)" "Old: 8.009 s"
}

@test "functions that -i or -e leave out count in no share, total or limit" {
    add old 1 1 1
    add new 2 2 3
    run -1 kp diff session:old session:new --fail-over=20 -e dp_a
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
    kp diff --format=json "$@" 2>/dev/null | jq -r '.rows[0] | "\(.change_percent | round) \(.verdict)"'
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
    has "$(change dpNic '{' until:later '}' '{' since:later '}')" noise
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

@test "functions match across the compiler's suffixes, and cold parts stay apart" {
    { echo kernel work && build 1 f f.cold g.part.1 && seconds 8 'sample 100 f' 'sample 100 f.cold' 'sample 100 g.part.1'; } | replay "$DIR"
    { echo kernel work && build 2 f.isra.0 f.isra.0.cold g.part.7 &&
        seconds 8 'sample 100 f.isra.0' 'sample 100 f.isra.0.cold' 'sample 100 g.part.7'; } | replay "$DIR" 1800000100
    same "$(kp diff --format=json dpNic 2>/dev/null | jq -r '[.rows[1:][] | "\(.symbol) \(.change_percent)"] | join(" ")')" "f 0 f.cold 0 g.part 0"
}

@test "an archive or a time range that both sides share narrows the builds" {
    { script 1 1 1 && printf 'unload 0\n' && script 2 2 1.2 | sed 1d && printf 'mark third\nunload 0\n' && script 3 3 3 | sed 1d; } | replay "$DIR"
    same "$(change dpNic --until=third -i dp_b)" "$(change dpNic until:third -i dp_b)"
    near "$(change dpNic --until=third -i dp_b | cut -d' ' -f1)" 20 8
    kp archive -o all.kpa
    mapfile -t builds < <(kp diff --format=json dpNic 2>/dev/null | jq -r '.old.builds[], .new.builds[]')
    same "$(DIR=nowhere change dpNic all.kpa)" "$(change dpNic)"
    same "$(DIR=nowhere change all.kpa "build:${builds[0]}" "build:${builds[1]}")" "$(change dpNic)"
}

@test "what is wrong with the old side is told too" {
    add old 1 1 1
    add new 2 1 1
    echo damage | dd of="$(echo "$DIR"/samples/old/journal*)" bs=1 seek=1 conv=notrunc status=none
    script 3 1 1 | replay "$DIR" 1800000300
    kp control --save=other
    run -0 --separate-stderr kp diff '{' session:old,other '}' '{' session:new '}'
    has "$output" "Note: on the old side, 1 damaged block"
    has "$(kp diff --format=json '{' session:old,other '}' '{' session:new '}' 2>/dev/null | jq -r '.old.notes[]')" damaged
}

@test "light work after a heavy start still counts" {
    for side in 1:15 2:30; do
        { echo kernel work && build "${side%:*}" f && seconds 5 'sample 1000 dp_a' && seconds 60 "sample ${side#*:} f"; } |
            replay "$DIR" "1800000${side%:*}00"
    done
    near "$(change dpNic -i f | cut -d' ' -f1)" 100 1
}

@test "the packets of a load that got no sample count too" {
    {
        printf 'kernel work\ntraffic eth0 1000\n'
        for load in {1..4}; do build 1 && seconds 3 'sample 20 dp_a' && echo unload 0; done
        for load in {1..4}; do build 2 && seconds 3 "sample $((load == 2 ? 20 : 0)) dp_a" && echo unload 0; done
    } | replay "$DIR"
    same "$(change dpNic --per=packet:eth0 | cut -d' ' -f1)" -75
}
