#!/usr/bin/env bats
# Saved sessions: listing, deleting, and the bound on those that kp_record saves by itself.
load cli
load replayed

names() {
    kp control --list | awk 'NR > 1 { print $1 }' | xargs
}

# record_build NUMBER OPTION...: a program of 800 kB, which does not compress and is gone afterwards.
record_build() {
    head -c 800k /dev/urandom >table
    cc -g -x c -o job - <<<"asm(\".data; .incbin \\\"table\\\"; .text\"); void build_$1(void) {} int main(void) {}"
    machine_with_programs <<END
$(program_lines 100 job)
sample 10 build_$1
END
    kp record -q "${@:2}" -- kp_dump
    rm job
}

@test "--list shows each session's time, duration, size and drivers" {
    same "$(kp control --list 2>&1)" "kp_control: there are no sessions in $DIR"
    replay_sample
    kp control --save="first try"
    printf 'kernel f\nsample 5 f\nwait 2000\n' | replay "$DIR" 1800000100
    run -0 kp control --list
    has "${lines[0]}" name time duration size drivers
    has "${lines[1]}" "first try" "2027-01-15 08:00:00" KiB "until deleted" "dpNic, dpCore"
    has "${lines[2]}" current "2027-01-15 08:01:40" "2.00 s"
}

@test "--delete frees a session and what only it needed, with or without a daemon" {
    record_build 1
    kp control --save=one
    record_build 2
    kp control --save=two
    record_build 3
    holds "$(du -sk "$DIR" | cut -f1) > 2400"
    refused 1 "no saved session" "kp_control --list --session-dir=$DIR" -- kp control --delete=three
    refused 2 --reset -- kp control --delete=current
    kp control --delete=session:one
    use_replayed_machine
    kp start
    kp control --save=renamed --from=two
    same "$(samples build_2 session:renamed)" 10
    kp control --delete=' renamed '
    same "$(names)" current
    holds "$(du -sk "$DIR" | cut -f1) < 1600"
    same "$(samples build_3)" 10
}

@test "the sessions that kp_record saves stay within --max-size, and named ones are never dropped" {
    cp -r --no-preserve=mode "$SOURCE/tests/formats/2/session" "$DIR"
    chmod -R go-w "$DIR"
    mv "$DIR"/samples/{current,before-2020-01-01-00-00-00} # as an earlier release saved it
    record_build 1 --max-size=3000k
    record_build 2 --max-size=3000k
    kp control --save=mine --from="$(kp control --list | awk '/while there is room/ { print $1 }')"
    for build in 3 4 5 6 7; do
        record_build $build --max-size=3000k 2>said
    done
    has "$(<said)" "was dropped" "kp_control --save=NAME --from=before-"
    same "$(report '[.rows[].symbol | select(startswith("build_"))] | sort | join(" ")' -l 'session:*')" \
        "build_1 build_5 build_6 build_7"
    kp doctor --verify session:before-2020-01-01-00-00-00
    holds "$(du -sk --apparent-size "$DIR/images" | cut -f1) < 3000 + 900"
    # The command that it suggests keeps the oldest that is left.
    (cd / && eval "$(sed -n 's/.*is next: //; T; s/NAME/five/p' "$OLDPWD/said")")
    has "$(kp start --max-size=1M 2>&1 3>&-)" "was dropped"
    same "$(names | xargs -n 1 | sort | xargs)" "before-2020-01-01-00-00-00 current five mine"
}

@test "kp_record never drops the session that it has just saved" {
    record_build 1
    record_build 2 --max-size=1M
    same "$(samples build_1 'session:before-*')" 10
}
