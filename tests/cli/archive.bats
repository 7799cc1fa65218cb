#!/usr/bin/env bats
load cli

@test "a file and a directory give the session's reports, and leave nothing behind" {
    replay_sample
    mkdir scratch
    for name in one.kpa "a folder"; do
        kp archive -o "$name"
        same "$(TMPDIR=scratch kp_report -c "archive:$name")" "$(kp report -c)"
    done
    [[ -f one.kpa && -d "a folder" && -z $(ls -A scratch) ]]
    refused 1 "holds a profile already" -- kp archive -o "a folder"
}

@test "a directory that could not be finished is left empty" {
    replay_sample
    for ((n = 1; ; n++)); do
        rm -rf failed folder
        FAIL_CALL=write FAIL_AT=$n FAIL_LOG=failed run with_faults kp_archive --session-dir="$DIR" -o folder
        [[ -e failed ]] || break
        same "$status $(ls -A folder)" "1 "
    done
    holds "$n > 5"
}

@test "several sessions or archives merge, and none counts twice" {
    replay_sample
    kp archive -o one.kpa
    kp control --save=one
    replay_sample 1800000100
    kp archive -o two.kpa
    kp archive -o both.kpa session:one,current
    for words in session:one,current "one.kpa two.kpa" archive:both.kpa "both.kpa one.kpa"; do
        # shellcheck disable=SC2086 # several words
        same "$(report '.events[0].samples' $words)" 2000
    done
}

@test "unpacking never writes outside, follows no link and has limits" {
    mkdir scratch made
    export TMPDIR=$PWD/scratch
    echo text >made/file
    ln -s "$PWD" made/link
    truncate -s 2G made/huge
    tar -C made --zstd -Pcf up.kpa --transform='s|.*|../../escaped|' file
    tar -C made --zstd -Pcf absolute.kpa --transform="s|.*|$PWD/escaped|" file
    tar -C made --zstd -cf link.kpa --transform='s|^file|link/escaped|' link file
    tar -C made --zstd -Scf bomb.kpa huge
    for name in up absolute link; do
        refused 1 "no plain file inside" -- kp_report $name.kpa
    done
    refused 1 "limit" -- kp_report bomb.kpa
    [[ ! -e escaped && -z $(ls -A scratch) ]]
}

@test "a cut or foreign file is refused clearly" {
    replay_sample
    kp archive -o whole.kpa
    head -c 300 whole.kpa >cut.kpa
    echo text >text.kpa
    for name in cut text; do
        refused 1 "cannot read the archive" kp_archive -- kp_report $name.kpa
    done
    refused 1 "No such file" -- kp_report archive:missing.kpa
}

@test "of two archives of one growing session the later counts, in either order" {
    replay_sample
    kp archive -o early.KPA
    replay_sample 1800000100
    kp archive -o late.kpa
    same "$(report '.events[0].samples' early.KPA late.kpa) $(report '.events[0].samples' late.kpa early.KPA)" "2000 2000"
}
