#!/usr/bin/env bats
# It downloads speedscope from npm, and runs it in Chromium.
load ../cli/cli

@test "speedscope imports folded stacks, pprof and callgrind, with kp_report's shares" {
    npm install --silent --ignore-scripts --prefix . speedscope@1.25.0
    replay_sample
    wanted=$(report '.rows[] | "\(.symbol) \(.percent)"' -l | sort)
    for pair in folded:stacks.txt pprof:profile.pb.gz callgrind:callgrind.out.1; do
        kp export --format="${pair%:*}" -o "${pair#*:}"
        /usr/bin/python3 -B "$SOURCE/tests/browser/speedscope.py" node_modules/speedscope "${pair#*:}" >rows
        # It shows no time as "<0.01%".
        same "$(awk '$2 > 0.01 { sub(/.*`/, "", $1); print $1, $2 + 0 }' rows | sort)" "$wanted"
    done
}
