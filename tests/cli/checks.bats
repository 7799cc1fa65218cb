#!/usr/bin/env bats
# The tests' own checks: each line below becomes a test, and bats must fail it or pass it as stated.
# shellcheck disable=SC2016 # the lines are for the inner bats
load cli

setup_file() {
    export SAMPLE=$BATS_FILE_TMPDIR/session
    DIR=$SAMPLE replay_sample
}

# verdicts <LINES: "ok LINE" or "not ok LINE" for each.
verdicts() {
    local line number=0
    tee lines | {
        echo "load '$BATS_TEST_DIRNAME/cli'"
        while read -r line; do
            printf '@%s "%d" {\n DIR=$SAMPLE\n %s\n true\n}\n' test $((++number)) "$line"
        done
    } >inner.bats
    env -i PATH="${PATH//"$BATS_LIBEXEC:"/}" BUILD="$BUILD" SAMPLE="$SAMPLE" bats --tap inner.bats >tap 3>&- || true
    grep -oE '^(not )?ok' tap | paste -d ' ' - lines
}

all_fail() {
    same "$(verdicts | grep -v '^not ok')" ""
}

all_pass() {
    same "$(verdicts | grep -v '^ok')" "" || fail "$(<tap)"
}

@test "a command that fails in a substitution or a pipe fails its test" {
    all_fail <<'END'
lacks "$(kp report --misspelt)" warning
lacks "$(kp_report --misspelt 2>&1)" warning
lacks "$(false; echo text)" warning
same "$(kp report --misspelt | grep warning)" ""
same "$(kp report --misspelt | wc -l)" 0
same "$(echo '{' | jq . | wc -l)" 0
same "$(grep warning no-such-file)" ""
kp report --misspelt | cat
while read -r _; do false; done < <(kp report --misspelt)
local text=$(false)
END
    has "$(<tap)" 'line 4: status 2 was lost'
}

@test "a failure that the test deals with does not" {
    all_pass <<'END'
run -2 kp report --misspelt
refused 2 misspelt -- kp report --misspelt
has "$(kp report --misspelt 2>&1 || true)" misspelt
if kp report --misspelt | grep -q warning; then false; fi
same "$(kp report | grep warning)" ""
same "$(yes | head -n 1)" y
END
}

@test "a crash fails its test even where a failure is expected" {
    all_fail <<'END'
kp_crash() { sh -c 'kill -SEGV $$'; }; run ! kp crash
END
}

@test "null and nothing are not numbers" {
    all_fail <<'END'
holds "null == 0"
holds "3 < 5 + null"
holds " - 5 < 3"
holds "3 <  + 5"
holds "1 2 > 3"
holds "$(printf '1\n2') > 3"
holds "-nan < 1"
near "" 0 1
near null 0 1
near_share 50 50 ""
same $(($(echo null) + 1)) 1
END
    all_pass <<'END'
holds "-5 < 3 - -2 && 1.5e+3 > 50e-6 && sqrt(4) == 2"
near -1 0 "1 * 1"
near_share 51 50 1000
END
}

@test "a misspelt key or function is an error, and a function without samples has 0" {
    all_fail <<'END'
same "$(report .misspelt)" "$(report .misspelt)"
lacks "$(report '.rows[] | "\(.image) \(.misspelt)"')" warning
same "$(samples dp_xmitt)" 0
holds "$(share dp_xmitt) < 1"
same "$(samples '(no symbls)')" 0
END
    all_pass <<'END'
same "$(samples dp_xmit) $(share dp_xmit)" "300 30"
same "$(samples dp_xmit cpu:1) $(share '(no symbols)')" "0 0"
END
}

@test "the checks of text look at all that they are given" {
    all_fail <<'END'
has text
has text ""
has text ex other
lacks text other ex
same one one two
same_output true -- true
refused 1 text -- true
END
}

# Neither of these fails a test, unless it is the last line: the shell goes on after `! true` and
# after `false && true`.
@test "no test has a check whose failure the shell ignores" {
    local check='(same|has|lacks|holds|near|near_share|refused|cmp|\[\[) '
    cd "$SOURCE/tests"
    same "$(grep -nE "^    (! |$check.* && $check)" ./*/*.bats | grep -v -e '||' -e '\\$')" ""
}
