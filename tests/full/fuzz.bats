#!/usr/bin/env bats
load ../common

@test "libFuzzer finds nothing in ten seconds on each parser" {
    run -0 "$SOURCE/tests/fuzz/run" 10
    has "$output" "block: Done" "request: Done"
}
