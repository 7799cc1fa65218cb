# shellcheck shell=bash
# The checks that tests are written with. None of them may pass because its input went missing, which
# tests/cli/checks.bats proves for each.
#
# The shell drops the status of a command in $(...) or on the left of a pipe, so this would pass:
#
#     lacks "$(kp report --misspelt)" warning
#
# So setup calls watch_subshells, which notes such failures, and teardown calls no_hidden_failures. A
# failure that the test deals with, by `run`, `refused`, `if` or `||`, is not noted.

# jq's word for a missing key would be an unset variable to $((...)), and so 0. This makes it an error.
# shellcheck disable=SC2034
readonly null='null is not a number'

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

# note_failure TEXT: the test will fail at its end, whatever becomes of this subshell's status.
note_failure() {
    echo "$1" >>"${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/.failures"
}

# subshell_failed STATUS COMMAND. Only a subshell whose output is read can mislead a check. It is no
# failure if grep finds nothing, or if `head` ends its writer with SIGPIPE.
subshell_failed() {
    local level
    [[ -p /dev/stdout && $1 != 141 && "$1 $2" != "1 "?(p)"grep "* ]] || return 0
    for ((level = 1; level < ${#BASH_SOURCE[@]} - 1; level++)); do
        [[ ${BASH_SOURCE[level]} == *.bash ]] || break
    done
    note_failure "line ${BASH_LINENO[level - 1]}: status $1 was lost in \$(...) or a pipe: $2"
}

# bats has a trap on ERR too, which goes on serving the test's own process.
watch_subshells() {
    local words
    eval "words=($(trap -p ERR))"
    # shellcheck disable=SC2064 # this process's id and bats's command are put in now
    trap "case \$BASHPID in $BASHPID) ${words[2]} ;; *) subshell_failed \$? \"\$BASH_COMMAND\" ;; esac" ERR
    WATCHING_SUBSHELLS=true
}

no_hidden_failures() {
    [[ -n ${WATCHING_SUBSHELLS:-} ]] || fail "this file's setup must call watch_subshells" || return
    [[ ! -f $BATS_TEST_TMPDIR/.failures ]] || fail "$(uniq "$BATS_TEST_TMPDIR/.failures")"
}

same() {
    (($# == 2)) || fail "same takes two texts, not $#: $*" || return
    [[ $1 == "$2" ]] || fail "got:" "$1" "wanted:" "$2"
}

# has TEXT PART...
has() {
    local part
    for part in "${2:-}" "${@:3}"; do
        [[ -n $part ]] || fail "has was given an empty part, which any text has" || return
        [[ $1 == *"$part"* ]] || fail "'$part' is not in:" "$1" || return
    done
}

# lacks TEXT PART...
lacks() {
    local part
    for part in "${2:-}" "${@:3}"; do
        [[ $1 != *"$part"* ]] || fail "'$part' should not be in:" "$1" || return
    done
}

# holds 'AWK CONDITION', of numbers alone. awk would take a word for 0, join two numbers that stand side
# by side, and read the operator behind a missing number as a sign.
holds() {
    local word='(^|[^0-9.])[[:alpha:]_]' joined='[0-9)][[:space:]]+[0-9(]' sign='(^|[-+*/(<>=&|?:]) *[-+] '
    [[ ! ${1//sqrt(/(} =~ $word|$joined|$sign ]] || fail "a number is missing from: $1" || return
    awk "BEGIN { exit !($1) }" || fail "false: $1"
}

# near VALUE WANTED TOLERANCE
near() {
    holds "($1) - ($2) <= ($3) && ($2) - ($1) <= ($3)"
}

# near_share PERCENT WANTED SAMPLES: within three standard errors of a share of that many random
# draws. A timer is more even than that, so chance alone practically never fails this. Beyond 2,500
# samples the larger error is an emulator's, which skips more timer interrupts in some code than in
# other, so more samples do not narrow it.
near_share() {
    holds "$3 >= 200" && near "$1" "$2" "3 * sqrt(($2) * (100 - ($2)) / ($3 < 2500 ? $3 : 2500))"
}

# same_output COMMAND... -- COMMAND...: both succeed, and print the same, which is not nothing. The
# commands that a header suggests repeat how the selection was spelt, so they may differ.
same_output() {
    local first=() one other
    while [[ $1 != -- ]]; do
        first+=("$1")
        shift
    done
    one=$("${first[@]}") && other=$("${@:2}") && [[ -n $one ]] || fail "failed or silent: ${first[*]} $*" || return
    same "$(without_suggestions <<<"$one")" "$(without_suggestions <<<"$other")"
}

without_suggestions() {
    sed -E 's/(Note: .*) kp_report .*/\1/'
}

# refused STATUS PART... -- COMMAND...: it fails with one line on stderr that has each part.
refused() {
    local wanted=$1 parts=() message status=0
    local part
    for part in "${@:2}"; do
        [[ $part != -- ]] || break
        parts+=("$part")
    done
    shift $((${#parts[@]} + 2))
    message=$("$@" 2>&1 >/dev/null) || status=$?
    same "$status: $(wc -l <<<"$message") line" "$wanted: 1 line" || fail "$message" || return
    ((${#parts[@]} == 0)) || has "$message" "${parts[@]}"
}

# eventually COMMAND...: tries for up to a minute.
eventually() {
    local tries
    for ((tries = 0; tries < 600; tries++)); do
        "$@" && return
        if ((tries < 10)); then sleep 0.02; else sleep 0.1; fi
    done
    fail "never true: $*"
}

# page_data <PAGE: the JSON in an HTML page.
page_data() {
    sed -n 's|.* id="data">\(.*\)</script>|\1|p' | base64 -d | gunzip
}
