#!/usr/bin/env bats
load guest

@test "300 short lives at one address: 99.9% named, and none wrongly" {
    recorded cycles
    same "$(wc -l <addresses)" 300
    holds "$(cut -d' ' -f2 addresses | sort | uniq -c | sort -rn | awk 'NR == 1 { print $1 }') > 240"
    same "$(misnamed)" 0
    for function in life{A,B}_{init,text,exit}; do
        has_own_samples "$function" $((150 * 4)) 'life*'
    done
    holds "$(samples '(kernel code in no known module)') <= $(total 'life*') / 1000" ||
        fail "$(kp export --format=folded | grep 'known module) [0-9]*$')"
}

@test "time in a setter, init, text, cold code, a .cold part and exit goes to each" {
    recorded parts
    for function in lifeA_{setter,init,text,unlikely,split.cold,exit}; do
        has_own_samples "$function" 400 lifeA --until=rejected
    done
    all_named --until=rejected
    # Linux 7 links a module's cold code into its .text.
    cold=$(readelf -SW "$DRIVERS/lifeA.ko" | sed -n 's/.*\] \(.text.unlikely\) .*/ \1/p')
    same "$(report '[.rows[] | select(.samples > 20).section] | unique | join(" ")' -l lifeA)" \
        ".exit.text .init.text .text$cold"
}

@test "an init that fails is named, and a rejected load lends its samples to no one" {
    recorded parts
    holds "$(share lifeB_init lifeB) > 97"
    holds "$(report '.events[0].samples' --since=rejected --until=failing '[unknown]') > 50"
    refused 1 "no samples" -- kp report --since=rejected --until=failing 'life*'
}

@test "a module with no .text is named" {
    recorded parts
    same "$(size -A "$DRIVERS/no_text.ko" | awk '$1 == ".text" { size = $2 } END { print size + 0 }')" 0
    holds "$(share no_text_init no_text) > 97"
}

@test "hundreds of sections, and two static functions of one name, are told apart" {
    recorded parts
    # The newest kernels link all of .text.* into one section.
    [[ $KERNEL == newest ]] || holds "$(readelf -SW "$DRIVERS/many.ko" | grep -c ' \.text\.many_') >= 300"
    same "$(report '[.rows[] | select(.samples > 5).symbol] | sort | join(" ")' -l many)" \
        "many_100 many_150 many_200 many_250 many_300 many_350 many_399 twin[many_a.c] twin[many_b.c]"
    has_own_samples 'twin[many_a.c]' 600 many
    has_own_samples 'twin[many_b.c]' 200 many
    holds "$(share 'twin[many_a.c]' many -i twin) > 50"
}

@test "a BPF program is labelled as one, after the modules have gone" {
    recorded parts
    has "$(report '.rows[0].symbol' -l --since=bpf '[bpf]')" bpf_prog_ _kp_spin
    same "$(report '[.rows[].image | select(test("life|many|no_text"))] | length' --since=bpf)" 0
}

@test "each build has its own file, and the report says which it shows" {
    recorded rebuild
    local old new
    old=$(readelf -n "$DRIVERS/dpNic.ko" | awk '/Build ID/ { print $3 }')
    new=$(readelf -n "$DRIVERS/slower/dpNic.ko" | awk '/Build ID/ { print $3 }')
    [[ -s session/samples/current/modules/dpNic-$old.kps && -s session/samples/current/modules/dpNic-$new.kps ]]
    zstd -dc "session/images/$old/module.ko" | cmp "$DRIVERS/dpNic.ko" -
    zstd -dc "session/images/$new/module.ko" | cmp "$DRIVERS/slower/dpNic.ko" -
    same "$(report '.rows[0].build_id' dpNic)" "$new"
    has "$(kp report dpNic 2>&1)" "there is also build:${old:0:8}"
    same "$(report '.rows[0].build_id' "$DRIVERS/dpNic.ko")" "$old"
    known_shares dp_share dpNic "build:${old:0:6}" -i 'dp_share_*'
    near_share "$(share dp_share_30 dpNic -i 'dp_share_*')" "3600 / 106" "$(total dpNic)"
}

@test "kp_diff finds the function that a rebuild made 20% slower, and no other" {
    recorded rebuild
    run -0 --separate-stderr kp diff --format=json --per=packet:dp0 dpNic -i 'dp_share_*'
    # The total grew too, by 6%, which is at the edge of what one run can show.
    same "$(jq -r '.rows[1:][] | select(.verdict != "noise").symbol' <<<"$output")" dp_share_30
    # Three standard errors of the ratio of two counts, of which the old is five sixths of the new.
    near "$(jq '.rows[1].change_percent' <<<"$output")" 20 "3 * 120 * sqrt(2.2 / $(samples dp_share_30 dpNic))"
    run -1 kp diff --per=packet:dp0 dpNic -i 'dp_share_*' --fail-over=10
    has "$output" "dp_share_30 costs over 10% more"
}

@test "kp_diff --run loads two builds in turns, and finds the function that is 20% slower" {
    recorded turns
    same "$(jq -r '[.verdict, .rows[0].symbol, .old.builds != .new.builds] | join(" ")' turns.json)" "fail dp_share_30 true"
    has "$(jq -r '.rows[0].line' turns.json)" dpNic_main.c:
}

@test "a file from another build is not used, and both ids are printed" {
    recorded start_first
    run -0 --separate-stderr kp report -l "$DRIVERS/slower/dpNic.ko"
    has "$output" dp_share_50
    same_output echo "$output" -- kp report -l dpNic
    # shellcheck disable=SC2154 # set by run
    has "$stderr" "$(report '.rows[0].build_id' dpNic)" "$(readelf -n "$DRIVERS/slower/dpNic.ko" | awk '/Build ID/ { print $3 }')"
}

@test "compressed, signed and stripped modules are named, and a debug file apart gives lines" {
    recorded packed
    local hot
    hot=$(line_of "$SOURCE/tests/drivers/life.h" "the hot line in text")
    holds "$(share "(no symbols)" lifeA) > 90"
    holds "$(share lifeA_text lifeA -p "$DRIVERS") > 90 && $(share lifeB_text lifeB) > 90"
    same "$(report '.rows[0].line' --by=line lifeB)" "$hot"
    has "$(kp doctor lifeA)" "no debug info"
    same "$(report '.rows[0].line' --by=line lifeA -p "$DRIVERS")" "$hot"
}

@test "without BPF, modules are named whether they came first, compressed or stripped" {
    recorded no_bpf
    known_shares dp_share dpNic
    has "$(kp report)" "watched without BPF" "short-lived"
    same "$(misnamed --until=stripped 'comm:life*')" 0
    holds "$(samples lifeB_setter lifeB) > 100"
    same "$(report '.rows[0].symbol' -l --since=stripped lifeA)" "(no symbols)"
}

@test "without BPF, a stripped copy does not hide the file of a module that has gone" {
    recorded no_bpf
    export DIR=twins
    lacks "$(kp report)" "had gone before"
    has_own_samples lifeA_init 400 lifeA
}

@test "without BPF, a load that is missed and a full ring are both told" {
    recorded watcher_losses
    has "$(<before-gap)" "lifeB was loaded, but had gone"
    lacks "$(<before-gap)" "had a gap"
    has "$(kp report)" "had a gap"
}

@test "under lockdown it falls back, and says so" {
    recorded lockdown
    has "$(<start)" "without BPF" "lockdown is set to confidentiality"
    has "$(<machine)" "limited lockdown" "limited BPF"
    refused 1 "no load or run of lifeA was seen" "short-lived modules" -- kp report lifeA
    known_shares dp_share dpNic
}

@test "two threads drain e1000's samples and those of short lives, and name none wrongly" {
    recorded drain_threads
    has "$(<session/kprofd.log)" "2 threads read"
    same "$(misnamed)" 0
    for function in life{A,B}_{init,text,exit}; do
        has_own_samples "$function" $((20 * 4)) 'life*' cpu:1
    done
    all_named
    holds "$(total e1000) > 50"
    has "$(kp report -l e1000)" e1000_xmit_frame
    kp doctor --verify
}
