#!/usr/bin/env bats
# Which file a program's samples go to, and what reports find of it. The samples are replayed.
load cli
load replayed

# spin_lines TID FILE [HOTTEST [PATH]]: 100 samples in a build of spin.c.
spin_lines() {
    program_lines "$1" "$2" "${4:-}"
    printf 'sample %s shares main\n' "50 ${3:-spin_50}" "30 spin_30" "20 spin_20"
}

functions() {
    report '[.rows[] | "\(.symbol) \(.samples)"] | join(", ")' -l "$@"
}

ALL="spin_50 50, spin_30 30, spin_20 20"

@test "a program has its names and its callers: PIE, fixed, static and with no build id" {
    for flags in -pie -no-pie -static -Wl,--build-id=none; do
        rm -rf "$DIR"
        build_spin spin $flags
        { spin_lines 7 spin && echo "sample 4 vfs_read spin_20 shares main"; } | replay_programs
        same "$(functions spin)" "$ALL"
        same "$(samples main --inclusive spin)" 104
        # These frames stand at the functions' starts, where no frame pointer holds yet.
        has "$(kp export --format=folded | grep vfs_read)" 'spin`main;[gap];spin`shares;[gap];spin`spin_20;vmlinux`vfs_read 4'
    done
}

@test "C++ names are demangled, and a program without lines is told how to get them" {
    echo 'namespace net { template <class T> void __attribute__((noinline)) poll(T n) { for (volatile T i = 0; i < n; i = i + 1); } }
          int main() { net::poll(2L); }' | c++ -O1 -x c++ -o app -
    { program_lines 7 app && echo "sample 5 _ZN3net4pollIlEEvT_ main"; } | replay_programs
    same "$(functions app)" "void net::poll<long>(long) 5"
    same "$(functions app -D none)" "_ZN3net4pollIlEEvT_ 5"
    has "$(kp annotate -sa app 2>&1)" "rebuild it with -g"
}

@test "a program that is replaced afterwards keeps its names or gets none, never the other's" {
    build_spin spin
    spin_lines 7 spin | replay_programs
    mkdir old
    mv spin old
    build_spin spin -DNAME=impostor
    same "$(functions spin)" "$ALL"
    rm "$DIR"/images/*/{,.}binary* # as in a session of format 2
    same "$(functions spin)" "(no symbols) 100"
    same "$(kp report -l spin 2>&1 | grep -c "$PWD/spin has gone, been rebuilt.* -p")" 1
    ln -s old link
    for place in old old/ link link/ old/spin; do
        same "$(functions spin -p $place)" "$ALL"
    done
    lacks "$(kp report -l spin -p old 2>&1)" "has gone"
}

@test "a program that is not at its path is kept from its mapping, or from its container" {
    build_spin deleted
    still_mapped 7 deleted
    mkdir -p "proc/8/root$PWD"
    build_spin "proc/8/root$PWD/spin" -DNAME=inside
    build_spin spin -DNAME=impostor
    { spin_lines 7 deleted spin_50 spin && spin_lines 8 "proc/8/root$PWD/spin" inside spin; } | replay_programs
    rm -r deleted proc
    same "$(functions tgid:7)" "$ALL"
    same "$(functions tgid:8)" "${ALL/spin_50/inside}"
}

@test "a copy that has gone takes no names from the original" {
    build_spin spin
    cp spin copy
    spin_lines 7 spin | replay_programs
    spin_lines 8 copy | replay_programs
    rm copy
    same "$(functions spin)" "spin_50 100, spin_30 60, spin_20 40"
}

@test "two programs that share a build id keep their own names, also in an archive" {
    cc -O1 -DNAME=spin_left -o left "$SOURCE/tests/helpers/spin.c"
    cc -O1 -DNAME=spin_rite -o rite "$SOURCE/tests/helpers/spin.c"
    same "$(readelf -n left | grep 'Build ID')" "$(readelf -n rite | grep 'Build ID')"
    { spin_lines 7 left spin_left && spin_lines 8 rite spin_rite; } | replay_programs
    kp archive -o both.kpa left rite
    cp rite left
    same "$(functions comm:left)" "${ALL/spin_50/spin_left}"
    rm left rite
    for name in left rite; do
        same "$(functions archive:both.kpa "comm:$name")" "${ALL/spin_50/spin_$name}"
    done
}

@test "an archive has what dwz shares, split units, and the debug file of a program with no id" {
    mkdir build
    build_spin build/shared
    build_spin build/other -DNAME=other
    dwz -m "$PWD/build/common.debug" build/shared build/other
    build_spin build/split -gsplit-dwarf -DNAME=split_50
    build_spin build/no_id -Wl,--build-id=none -DNAME=no_id_50
    { spin_lines 7 build/shared && spin_lines 8 build/split split_50 && spin_lines 9 build/no_id no_id_50; } >lines
    objcopy --only-keep-debug build/no_id build/no_id.dbg
    objcopy --strip-all --add-gnu-debuglink=build/no_id.dbg build/no_id
    replay_programs <lines
    kp archive -o all shared split no_id
    kp export --format=callgrind -o before shared split no_id
    rm -r build "$DIR"
    run -0 --separate-stderr kp export --format=callgrind archive:all shared split no_id
    # shellcheck disable=SC2154 # set by run
    same "$stderr" ""
    same "$output" "$(<before)"
    has "$output" spin_50 split_50 no_id_50 spin.c
    kp_doctor --session-dir=all --verify
}

@test "a report has all its names with few descriptors, or says that they ran out" {
    local limit
    build_spin spin
    for limit in {10..21}; do
        objcopy --redefine-sym "spin_50=hot_$limit" spin "spin$limit"
        spin_lines "$limit" "spin$limit" "hot_$limit"
    done | replay_programs
    same "$(ulimit -n 16 && kp report -l 'spin??' 3>&- 4>&- | grep -c hot_)" 12
    for limit in {4..12}; do
        run bash -c "ulimit -n $limit && exec kp_report --session-dir=session -l 'spin??'" 3>&- 4>&-
        [[ $(grep -c hot_ <<<"$output") == 12 ]] || has "${output/Error 24/open files}" "open files"
    done
}

@test "programs and their sources travel" {
    cp "$SOURCE/tests/helpers/spin.c" .
    cc -O1 -g -o spin spin.c
    spin_lines 7 spin | replay_programs
    kp annotate -sa spin | tail -n +3 >before
    has "$(<before)" "the hot line"
    kp archive --sources -o one.kpa spin
    rm -r "$DIR"
    echo decoy >spin.c
    build_spin spin -DNAME=impostor
    same "$(kp_annotate -sa archive:one.kpa spin | tail -n +3)" "$(<before)"
}

@test "pprof shows an inlined function under the one that it is inlined into" {
    echo 'static inline __attribute__((always_inline)) void checksum(volatile long *p) { *p = 1; }' >sum.h
    printf '%s\n' '#include "sum.h"' 'volatile long n;' '__attribute__((noinline)) void outer(void)' '{' \
        '    checksum(&n);' '}' 'int main(void) { outer(); }' >inlined.c
    cc -g -O1 -fcf-protection=none -o inlined inlined.c
    { program_lines 7 inlined && echo "sample 9 outer main"; } | replay_programs
    kp export --format=pprof -o pprof
    has "$(pprof -traces -lines pprof)" "checksum $PWD/sum.h:1 (inline)" "outer $PWD/inlined.c:5"
    same "$(pprof -top -noinlines -sample_index=samples pprof | awk '$6 == "outer" { print $1 }')" 9
}

@test "pprof and callgrind read a program's profile, with lines" {
    build_spin spin
    spin_lines 7 spin | replay_programs
    kp export --format=pprof -o pprof
    kp export --format=callgrind -o callgrind
    same "$(pprof -top -sample_index=samples pprof | awk '$6 == "spin_50" { print $1 }')" 50
    has "$(pprof -top -lines pprof)" "$(report '.rows[0].line' --by=line)"
    same "$(callgrind_annotate --show=samples callgrind | awk '/PROGRAM TOTALS/ { print $1 }')" 100
}

# padded_lines TID SIZE: the samples of a build that large, which only its mapping leads to.
padded_lines() {
    head -c "$2" /dev/urandom >padding
    build_spin plain "-DNAME=build$1"
    objcopy --add-section=.padding=padding plain "padded$1"
    still_mapped "$1" "padded$1"
    spin_lines "$1" "padded$1" "build$1" spin
}

is_small() {
    (($(du -scb "$DIR/samples" "$DIR/images" 2>/dev/null | tail -n 1 | cut -f1) < 4 << 20))
}

is_crowded() {
    [[ $(kp report 2>&1) == *"may exceed it"* ]]
}

has_samples() {
    kp report &>/dev/null && (($(samples "$1" 2>/dev/null) > 0))
}

@test "kept binaries count against --max-size, and go with their last samples" {
    # Each runs on until the test has seen it, so that no two share a commit.
    for tid in {1..6}; do
        padded_lines "$tid" 1M
        printf '%s\n' "await seen$tid" "exec $tid gone" "wait 600"
    done >lines
    machine_with_programs <lines
    kp start --max-size=4M --flush-interval=100ms
    for tid in {1..6}; do
        eventually has_samples "build$tid"
        touch "$KPROF_REPLAY/seen$tid"
    done
    eventually is_small
    kp stop
    same "$(samples build1)" 0
    has "$(kp report)" --max-size
    books_balance
}

@test "binaries in use that fill --max-size do not push the samples out" {
    padded_lines 1 3M >lines
    printf '%s\n' repeat "sample 5 build1" "wait 10" >>lines
    machine_with_programs <lines
    kp start --max-size=2M --flush-interval=100ms
    eventually is_crowded
    kp dump
    kp stop
    same "$(report '"\(.counters.expired) \(.events[0].samples)"')" "0 $(<"$KPROF_REPLAY/given")"
}

@test "binaries that filled --max-size go once they are no longer in use" {
    {
        for tid in {1..5}; do padded_lines "$tid" 1M; done
        echo "await seen"
        printf 'exec %s gone\n' {1..5}
        printf '%s\n' repeat "sample 5 vfs_read" "wait 10"
    } >lines
    machine_with_programs <lines
    kp start --max-size=4M --flush-interval=100ms
    eventually has_samples build5
    eventually is_crowded
    run ! is_small
    touch "$KPROF_REPLAY/seen"
    eventually is_small
    kp stop
    books_balance
}

@test "a program's name cannot shape a path" {
    build_spin $'..\n-x y'
    build_spin spin
    spin_lines 7 spin spin_50 ..%0a-x%20y | replay_programs
    [[ -f $(echo "$DIR"/samples/current/user/_._-x_y-*.kps) ]]
    same "$(functions)" "$ALL"
}
