#!/usr/bin/env bats
load ../cli/cli

check_page() {
    kp export -o page.html "${@:2}"
    /usr/bin/python3 "$BATS_TEST_DIRNAME/page.py" page.html "$1" "$BUILD/test-logs/$1.png"
}

@test "the page sorts, searches, zooms, filters by time and turns dark" {
    replay_sample
    check_page sample
}

@test "a function leads to its source and its assembly" {
    "$SOURCE/tests/guest/record" 6.1 "$BUILD" guest stacks
    DIR=guest/stacks/session check_page driver dpNic
}

@test "markup in a name stays text" {
    printf 'kernel </script><img/src=x>\nmark <b>\nsample 1 </script><img/src=x>\nwait 1000\n' | replay "$DIR"
    check_page hostile
}

@test "a page with 100,000 distinct stacks opens" {
    awk -f "$BATS_TEST_DIRNAME/many_stacks.awk" | replay "$DIR"
    same "$(kp export --format=folded | wc -l)" 100000
    check_page large
}
