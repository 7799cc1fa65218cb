#!/usr/bin/env bats
# Source and assembly, on replayed samples in real object files. programs.bats has sampled programs.
load cli

# replay_module NAME FUNCTION OBJECT...: links the objects as a module that was loaded a minute ago,
# and gives one sample to each instruction of the functions with that name.
replay_module() {
    local offset
    ld -r --build-id -o "$1.ko" "${@:3}"
    {
        printf 'kernel idle\nload %s %s 0\n' "$1" "$PWD/$1.ko"
        objdump -d --no-show-raw-insn -j .text "$1.ko" |
            awk -v name="<$2>:" '/>:$/ { inside = $2 == name } inside && /^ +[0-9a-f]+:/ { print $1 }' |
            while read -r offset; do printf 'place at %d\nsample 1 at\n' "0x${offset%:}"; done
        echo wait 1000
    } | replay "$DIR" $((EPOCHSECONDS - 60))
}

# record_moved [FLAG]: a module whose source then moves from built/src/ to tree/moved/src/.
record_moved() {
    mkdir -p built/src tree/moved
    sed 's|/\* the hot line \*/|\t/* caf\xe9 \x1b[2J */|; s/$/\r/' "$SOURCE/tests/helpers/spin.c" >built/src/spin.c
    touch -d '1 hour ago' built/src/spin.c
    cc -O1 -g "$@" -c "$PWD/built/src/spin.c"
    replay_module spin spin_50 spin.o
    mv built/src tree/moved
    HOT=$(line_of "$SOURCE/tests/helpers/spin.c" "the hot line")
}

@test "an editor jumps to the hottest line, in the file where it lies now" {
    record_moved
    kp annotate --format=quickfix -d tree/moved spin >hot
    same "$(vim_jumps_to hot)" "$PWD/tree/moved/src/$HOT"
    has "$(head -1 hot)" "% in spin_50"
    refused 2 quickfix -- kp annotate --format=quick spin
}

@test "sources are found by suffix or by base, and CRLF, Latin-1 and tabs print properly" {
    record_moved
    for way in "-d tree/moved" "-b $PWD/built/src -d tree/moved/src"; do
        # shellcheck disable=SC2086 # several words
        run -0 kp annotate -s $way spin
        has "$output" "SPIN(5 * unit);     /* café \\x1b[2J */" "spin_50 total:"
        [[ $output != *[$'\r\t\e']* ]]
    done
    lacks "$output" "int main"
    has "$(kp annotate --whole -d tree/moved spin)" "int main" "Total samples for file"
    kp annotate -o out -d tree/moved spin
    has "$(cat "out$PWD/built/src/spin.c")" "SPIN(5 * unit);"
}

@test "with no source, file and line still print" {
    record_moved
    has "$(kp annotate -s spin 2>&1)" "$HOT" --search-dirs
    has "$(kp annotate spin)" "$HOT"
}

@test "a source that has changed gets a warning" {
    record_moved
    lacks "$(kp annotate -s -d tree/moved spin 2>&1)" warning
    sed -i '1i\\n\n' tree/moved/src/spin.c
    has "$(kp annotate -s -d tree/moved spin 2>&1)" "does not look like the file that was built"
}

@test "a function that a macro defines casts no doubt on its source" {
    printf '%s\n' '#define show_fan(n) int fan##n##_show(int *rpm) { return rpm[n]; }' 'show_fan(1)' \
        '#define reader(reg) int read_##reg(int *base) { return *base; }' 'reader(status)' >fans.c
    touch -d "1 hour ago" fans.c
    cc -O2 -g -c fans.c
    for function in fan1_show read_status; do
        DIR=$PWD/$function replay_module fans $function fans.o
        run -0 kp_annotate --session-dir=$function -s fans
        has "$output" "$function total:"
        lacks "$output" warning
    done
}

@test "with no -g, assembly still prints, with a hint" {
    record_moved -g0
    run -0 kp annotate -sa --whole -i spin_50 spin
    has "$output" "<spin_50>" "<cpu_microseconds>" "rebuild it with 'make KCFLAGS=-g'"
    same "$(grep -c 'after the one that was costly' <<<"$output")" 1
}

@test "colour is for terminals, and NO_COLOR ends it" {
    record_moved
    has "$(TERM=xterm KPROF_PAGER=cat NO_COLOR='' script -qec "kp_annotate --session-dir=$DIR -a spin" /dev/null)" $'\e[31m'
    lacks "$(TERM=xterm KPROF_PAGER=cat NO_COLOR=1 script -qec "kp_annotate --session-dir=$DIR -a spin" /dev/null)" $'\e'
}

@test "an edit inside a function, where it was built, gets a warning too" {
    record_moved
    mv tree/moved/src built
    lacks "$(kp annotate spin 2>&1)" warning
    lacks "$(kp archive --sources -o fresh.kpa spin 2>&1)" warning
    sed -i "${HOT#*:}i int added;" built/src/spin.c
    has "$(kp annotate spin 2>&1)" "has changed since it was built"
    has "$(kp archive --sources -o edited.kpa spin 2>&1)" "has changed since it was built"
}

@test "a line ranks by all that was inlined at it, and a helper in the same file shows its caller" {
    cat >helpers.h <<'END'
#define TURNS(count) for (volatile long turn = 0; turn < (count); turn++)
static inline __attribute__((always_inline)) void first(void) { TURNS(40000000); }
static inline __attribute__((always_inline)) void second(void) { TURNS(40000000); }
static inline __attribute__((always_inline)) void third(void) { TURNS(40000000); }
END
    cat >app.c <<'END'
#include "helpers.h"
static inline __attribute__((always_inline)) void local(void) { TURNS(50000000); }
int main(void) {
    first(); second(); third();
    local();
}
END
    touch -d '1 hour ago' app.c helpers.h
    cc -O1 -g -c app.c
    replay_module app main app.o
    for command in annotate 'report --by=line'; do
        # shellcheck disable=SC2086 # several words
        json=$(kp $command --format=json app)
        same "$(jq -c '[.rows[] | select(.line == "app.c:4") | .inlined_samples < .samples, .inlined[:9]]' <<<"$json")" '[true,"helpers.h"]'
        same "$(jq -r '.rows[] | select(.line == "app.c:2").inlined_into' <<<"$json")" app.c:5
    done
    has "$(kp annotate -s app)" "in local, inlined at app.c:5: local();" "inlined second, helpers.h:3"
}

@test "static functions of one name have labels of their own, which work in any selection" {
    for part in rx/main tx/main other; do
        mkdir -p "$(dirname $part)"
        echo "static __attribute__((noinline)) void work(void) { for (volatile long i = 0; i < 30000000; i++); } void ${part%/*}(void) { work(); }" >$part.c
        cc -O1 -g -c -o $part.o $part.c
    done
    replay_module app work rx/main.o tx/main.o other.o
    mapfile -t labels < <(report '.rows[].symbol' -i work app | sort -u)
    same "${#labels[@]}" 3
    has "${labels[*]}" 'work[other.c]'
    for label in "${labels[@]}"; do
        same "$(report '.rows | length' -i "$label" app)" 1
    done
}

@test "a NUL in a source file is shown, and so are the lines after it" {
    sed 's|void NAME(long unit)|& /* \x00 */|' "$SOURCE/tests/helpers/spin.c" >spin.c
    cc -O1 -g -c spin.c
    replay_module spin spin_50 spin.o
    has "$(kp annotate -s spin)" '/* \x00 */' 'the hot line'
}
