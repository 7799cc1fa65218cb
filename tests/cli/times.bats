#!/usr/bin/env bats
# Which moment a time of day means.
load cli

# record DATE HOURS: a run with one sample at the start of each ten minutes.
record() {
    local step
    { echo kernel work && echo load dpNic 1 0 dp_xmit && for ((step = 0; step < $2 * 6; step++)); do
        printf 'sample 1 dp_xmit\nwait 600000\n'
    done; } | replay "$DIR" "$(date -d "$1" +%s)"
}

# minutes ARGUMENT...: how many are selected.
minutes() {
    report '.duration_ns / 60e9' "$@"
}

@test "a time of day goes by the session's own days" {
    export TZ=UTC
    record '2021-03-01 13:00' 3
    same "$(minutes --until=14:05) $(minutes --since=14:05) $(minutes --since=14:00 --until=14:30)" "65 115 30"
    same "$(minutes --since=09:00) $(minutes --until=23:00) $(minutes --until=15:05+01:00)" "180 180 65"
    has "$(kp report --since=14:00 --until=14:30)" "from 2021-03-01 14:00:00.000 +0000 to 2021-03-01 14:30:00.000 +0000"
    has "$(kp report --until=14:30)" "the time selected is" "2021-03-01 14:30:00.000 +0000"
    refused 2 "swap --since and --until" -- kp report --since=15:00 --until=14:00
    kp archive -o lab.kpa
    same "$(DIR=nowhere minutes lab.kpa --until=14:05)" 65
    has "$(kp export --format=html --until=14:05 | page_data)" '"until":["2021-03-01 14:05:00.000 +0000"]'
}

@test "a time that fits two days is the later one, for --since and --until alike" {
    export TZ=UTC
    record '2021-03-01 12:00' 27
    same "$(minutes --until=14:00) $(minutes --since=14:00)" "$((26 * 60)) 60"
    same "$(minutes --since=16:00)" $((23 * 60))
    has "$(kp report --since=13:00 --until=14:00)" "from 2021-03-02 13:00:00.000 +0000 to 2021-03-02 14:00"
    has "$(kp report --since=23:00 --until=01:00)" "from 2021-03-01 23:00:00.000 +0000 to 2021-03-02 01:00"
    # The old side alone would be on the second day, which ends before the new side begins.
    has "$(kp diff '{' since:14:30 until:15:30 '}' '{' since:15:30 until:16:30 '}' 2>&1)" \
        "old side, the time selected is from 2021-03-01 14:30" "from 2021-03-01 15:30"
}

@test "a range may begin on the day before the recording, or end on the day after" {
    export TZ=UTC
    record '2021-03-01 00:10' 1
    same "$(minutes --since=23:50 --until=00:30)" 20
    kp control --reset
    record '2021-03-01 22:30' 1
    same "$(minutes --since=23:00 --until=00:30)" 30
}

@test "in the hour that the clock repeats, both ends take the same one" {
    export TZ=CET-1CEST,M3.5.0,M10.5.0/3
    record '2021-10-31 01:00 +0200' 4
    same "$(minutes --until=02:30) $(minutes --since=02:30) $(minutes --since=02:10 --until=02:30)" "150 90 20"
    same "$(minutes --until='2021-10-31 02:30') $(minutes --until='02:30 +0200')" "150 90"
    has "$(kp report --since=02:10 --until=02:30)" "02:10:00.000 +0100 to 2021-10-31 02:30:00.000 +0100"
    kp control --reset
    record '2021-10-31 01:45 +0200' 1
    same "$(minutes --until=02:30) $(minutes --since=02:30) $(minutes --since=02:10 --until=02:30)" "45 15 20"
}

@test "each session has its own day, and one that was not recording then goes by the others" {
    export TZ=UTC
    record '2021-03-01 22:00' 1 && kp control --save=evening
    record '2021-03-02 14:00' 1 && kp control --save=tuesday
    record '2021-03-03 14:00' 1
    same "$(minutes session:tuesday,current --since=14:20)" 80
    has "$(kp report session:tuesday,current --since=14:20)" "'tuesday' is from 2021-03-02 14:20" "'current' is from 2021-03-03 14:20"
    same "$(minutes session:evening,tuesday --since=14:20)" 40
    same "$(kp diff --format=json --until=14:20 session:tuesday session:current | jq -r '"\(.old.duration_ns / 60e9) \(.new.duration_ns / 60e9)"')" "20 20"
}
