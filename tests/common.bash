# shellcheck shell=bash
# What all the bats suites share. BUILD is the build directory.
bats_require_minimum_version 1.5.0

SOURCE=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
export SOURCE TZ=UTC PATH=$BUILD:$BUILD/tests/helpers:$PATH
# The guests' kernels stay where they are.
export KPROF_GUEST_CACHE=${KPROF_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kprof-guest}
export XDG_CACHE_HOME=$BATS_RUN_TMPDIR
unset DEBUGINFOD_URLS KPROF_SESSION_DIR

# shellcheck source=checks.bash
. "$SOURCE/tests/checks.bash"

# perf is the judge of what this machine allows.
need_sampling() {
    [[ -e $BATS_RUN_TMPDIR/may-sample ]] || perf stat -a -e cpu-clock true &>/dev/null || skip "perf cannot sample all CPUs here"
    : >"$BATS_RUN_TMPDIR/may-sample"
}

# kp COMMAND ARGUMENT...: runs kp_COMMAND on the session directory $DIR. A crash fails the test even
# where a failure is expected.
kp() {
    local status=0
    "kp_$1" --session-dir="$DIR" "${@:2}" || status=$?
    case $status in
    0) return 0 ;;
    132 | 134 | 135 | 136 | 139) note_failure "kp_$* died of SIG$(kill -l $status)" ;;
    esac
    (exit $status) # unlike `return`, this reaches watch_subshells from the left of a pipe
}

# report JQ-FILTER ARGUMENT...: fails if the filter gives null, as it does for a misspelt key.
report() {
    local json answer missing='(^|[[:space:]])null($|[[:space:],])'
    json=$(kp report --format=json "${@:2}") && answer=$(jq -r "$1" <<<"$json") || return
    [[ ! $answer =~ $missing ]] || fail "'$1' gives null:" "$answer" || return
    [[ -z $answer ]] || printf '%s\n' "$answer"
}

# is_spelt_right FUNCTION: a test's program, driver or script has that name, or it is a label of kprof's.
is_spelt_right() {
    case $1 in
    [[\(]*) grep -rqF --include='*.[ch]' "\"$1\"" "$SOURCE/libop" ;;
    *) grep -rqwIF -- "$1" "$SOURCE"/tests/{drivers,helpers,formats} "$BATS_TEST_TMPDIR" ;;
    esac
}

# sum_for KEY FUNCTION ARGUMENT...: 0 if the function has no rows, unless nothing has that name.
sum_for() {
    local sum
    sum=$(report "[.rows[] | select(.symbol == \"$2\").$1] | if . == [] then \"none\" else add end" -l "${@:3}") || return
    [[ $sum != none ]] || is_spelt_right "$2" || fail "no function is called '$2'" || return
    echo "${sum/none/0}"
}

# share FUNCTION ARGUMENT...
share() {
    sum_for percent "$@"
}

# samples FUNCTION ARGUMENT...
samples() {
    sum_for samples "$@"
}

# known_shares PREFIX ARGUMENT...: PREFIX_50, PREFIX_30 and PREFIX_20 each have that share.
known_shares() {
    local wanted total
    total=$(report '[.rows[].samples] | add' -l "${@:2}") || return
    for wanted in 50 30 20; do
        near_share "$(share "$1_$wanted" "${@:2}")" $wanted "$total" || return
    done
}

# line_of FILE TEXT: "NAME:NUMBER" of the line that has the text.
line_of() {
    echo "$(basename "$1"):$(grep -nF "$2" "$1" | cut -d: -f1)"
}

# When the last slice with samples ends, in seconds since the epoch.
end_of_samples() {
    report '.rows[-1] | (.time[:19] + "Z" | sub(" "; "T") | fromdate) + (.time[19:] | "0" + . | tonumber) + .duration_ns / 1e9' --by=time
}

# lines_agree FILE ARGUMENT...: every sampled address of a module has the line that LLVM gives it.
# llvm-addr2line cannot tell sections apart, so it is asked about a copy that is linked with each
# section at an address of its own.
lines_agree() {
    local linked=$BATS_TEST_TMPDIR/linked script=$BATS_TEST_TMPDIR/script rows section offset
    local -A starts=()
    rows=$(report '.rows[] | "\(.section) \(.vma) \(.line)"' -dg "${@:2}")
    has "$rows" : || return
    while read -r section; do
        starts[$section]=$(((${#starts[@]} + 1) << 24))
        echo "SECTIONS { $section ${starts[$section]} : { *($section) } }"
    done < <(cut -d' ' -f1 <<<"$rows" | sort -u) >"$script"
    echo 'SECTIONS { .rest 0x40000000 : { *(.text*) *(.*.text) *(.altinstr*) } }' >>"$script"
    ld -T "$script" --unresolved-symbols=ignore-all --noinhibit-exec -o "$linked" "$1" 2>/dev/null
    same "$(cut -d' ' -f3- <<<"$rows")" "$(while read -r section offset _; do
        printf '0x%x\n' $((starts[$section] + 16#${offset#0x}))
    done <<<"$rows" | llvm-addr2line -s -e "$linked" | sed 's/ (discriminator.*//; s/^??:0$/(no location information)/')"
}
