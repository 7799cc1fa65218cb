# shellcheck shell=bash
load "${BASH_SOURCE[0]%/*}/../common"

setup() {
    watch_subshells
    cd "$BATS_TEST_TMPDIR" || return
    export DIR=$PWD/session
    STARTED=()
}

teardown() {
    kp stop 2>/dev/null || true
    ((${#STARTED[@]} == 0)) || kill "${STARTED[@]}" 2>/dev/null || true
    no_hidden_failures
}

# These tests read JSON a thousand times, and Debian 12's jq takes ten times as long as gojq to start.
jq() {
    gojq "$@"
}

pprof() {
    GOCACHE=$BATS_RUN_TMPDIR/go go tool pprof -symbolize=none -nodefraction=0 "$@" 2>/dev/null
}

# vim_jumps_to FILE: where vim takes the first entry of this list of errors to be, as PATH:LINE.
vim_jumps_to() {
    vim -es -u NONE -i NONE -c "cfile $1" -c 'call writefile([expand("%:p") .. ":" .. line(".")], "jumped")' -c 'qa!'
    cat jumped
}

# background COMMAND...: it is ended with the test.
background() {
    "$@" 3>&- &
    STARTED+=($!)
}

has_ended() {
    [[ ! -e /proc/$1/exe ]]
}

is_stopped() {
    ! grep -qE '^State:\s[^T]' "/proc/$1"/task/*/status
}

# freeze PID: returns when all its threads have stopped.
freeze() {
    kill -STOP "$1"
    eventually is_stopped "$1"
}

cpu_milliseconds() {
    local fields
    read -ra fields <"/proc/$1/stat"
    echo $(((fields[13] + fields[14]) * 10))
}

has_run_for() {
    (($(cpu_milliseconds "$1") >= $2))
}

# let_run PID MILLISECONDS: waits until it has had that much more of a CPU, however busy they are.
let_run() {
    eventually has_run_for "$1" $(($(cpu_milliseconds "$1") + $2))
}

need_root() {
    unshare -m true 2>/dev/null || skip "this needs root and mount namespaces"
}

# build_spin OUTPUT [FLAG]...: the build with no flags is made only once.
build_spin() {
    local usual=$BATS_RUN_TMPDIR/spin compile=(cc -O1 -g -fno-omit-frame-pointer "$SOURCE/tests/helpers/spin.c")
    if (($# > 1)); then
        "${compile[@]}" "${@:2}" -o "$1"
    else
        { [[ -f $usual ]] || "${compile[@]}" -o "$usual"; } && cp "$usual" "$1"
    fi
}

# Reading kallsyms is most of a daemon's start, so a test that is not about that starts with a copy.
reuse_kernel_symbols() {
    local first=$BATS_RUN_TMPDIR/first-session
    [[ -d $first ]] || kp_record -q --session-dir="$first" -- true 2>/dev/null
    [[ -e $DIR ]] || { mkdir -m 700 "$DIR" && cp -a "$first/images" "$DIR"; }
}

# A copy of the programs, and a directory, that the user nobody can reach.
make_public_place() {
    PUBLIC=$(mktemp -d "$BATS_RUN_TMPDIR/public.XXXXXX")
    chmod 755 "$BATS_RUN_TMPDIR" "$PUBLIC"
    cp "$BUILD"/kprofd "$BUILD"/kp_* "$PUBLIC"
    install -d -o nobody "$PUBLIC/home"
}

as_nobody() {
    (cd "$PUBLIC/home" && setpriv --reuid=nobody --regid=nogroup --clear-groups env PATH="$PUBLIC:/usr/bin:/bin" "$@")
}

has_sanitizer() {
    ldd "$BUILD/kprofd" | grep -q 'lib[at]san'
}

with_faults() {
    local flags=(-shared -fPIC -D_GNU_SOURCE)
    if [[ ! -f $BATS_RUN_TMPDIR/faults.so ]]; then
        ! has_sanitizer || flags+=(-DKEEP_ALLOCATOR)
        cc "${flags[@]}" -o "$BATS_RUN_TMPDIR/faults.so" "$SOURCE/tests/helpers/faults.c"
    fi
    LD_PRELOAD=$BATS_RUN_TMPDIR/faults.so "$@"
}

# The session that tests/formats/1 was made from, written by today's code.
replay_sample() {
    replay "$DIR" "$@" <"$SOURCE/tests/formats/sample.replay"
}

# varied_script SECONDS LIMIT: each second has 100 samples in stacks of its own.
varied_script() {
    awk -v seconds="$1" -v limit="$2" 'BEGIN {
        srand(1)
        printf "kernel"; for (i = 0; i < 50; i++) printf " f%d", i; print "\nlimit", limit
        for (second = 1; second <= seconds; second++) {
            for (i = 0; i < 100; i++) print "sample 1 f" int(rand() * 50), "f" int(rand() * 4)
            print "wait 1000" (second % 4 ? "" : "\nflush")
        } }'
}

# session_size [FIND-TEST]...: the bytes in the current session's files, or in those that match.
session_size() {
    find "$DIR/samples/current" -type f "$@" -printf '%s\n' | awk '{ sum += $1 } END { print sum }'
}

books_balance() {
    kp doctor --verify "$@"
    same "$(report '.counters | .received - .stored - .dropped_filtered - .dropped_paused - .dropped_disk - .dropped_malformed' "$@")" 0
}
