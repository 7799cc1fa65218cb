#!/usr/bin/env bats
load cli

# "NAME SAMPLES" for each function that has samples, by name.
totals() {
    report '.rows[] | "\(.symbol) \(.samples)"' -l | sort
}

@test "folded stacks add up" {
    replay_sample
    has "$(kp export --format=folded dpCore)" 'dpNic`dp_poll;dpCore`dp_sum 120'
    same "$(kp export --format=folded | awk '{ sum += $NF } END { print sum }')" 1000
}

@test "go tool pprof prints kp_report's totals" {
    replay_sample
    kp export --format=pprof -o profile
    same "$(pprof -top -sample_index=samples profile | awk '$2 ~ /%$/ && $1 + 0 > 0 { print $6, $1 }' | sort)" "$(totals)"
    same "$(pprof -top -sample_index=samples profile | awk '$6 == "dp_poll" { print $4 }')" 350
    has "$(pprof -top profile)" "Type: cpu" "of 1000ms total"
}

@test "callgrind_annotate prints kp_report's totals" {
    replay_sample
    kp export --format=callgrind -o profile
    has "$(<profile)" "events: nanoseconds samples"
    callgrind_annotate --show=samples --threshold=100 --auto=no profile | tr -d , >annotated
    same "$(awk '/PROGRAM TOTALS/ { print $1 }' annotated)" 1000
    same "$(sed -nE 's/^ *([1-9][0-9]*) .*:([a-z_]+) .*/\2 \1/p' annotated | sort)" "$(totals)"
}

@test "a callgrind file defines each name once" {
    replay_sample
    kp export --format=callgrind -o profile
    sed -nE 's/^c?(ob|fn)=(\([0-9]+\)) .*/\1\2/p; s/^(fl|cfi)=(\([0-9]+\)) .*/fl\2/p' profile >defined
    has "$(<defined)" "ob(1)" "fl(1)" "fn(1)"
    same "$(sort defined | uniq -d)" ""
}

@test "an export of a driver leaves out the interrupts that only stopped it" {
    replay "$DIR" <<'END'
kernel kthread memcpy asm_common_interrupt
load dpNic 1 0 dp_xmit dp_irq
load noisy 2 1 noisy_tick
load stopped 3 2 stopped_work
task 5 ping
sample 30 memcpy dp_xmit kthread
sample 7 dp_irq asm_common_interrupt stopped_work kthread
sample 500 noisy_tick asm_common_interrupt dp_xmit kthread
wait 1000
END
    same "$(report '[.rows[] | select(.symbol | startswith("dp_")).samples] | add' --inclusive dpNic)" 37
    same "$(kp export --format=folded dpNic | awk '{ sum += $NF } END { print sum }')" 37
    same "$(kp export --format=callgrind dpNic | awk '/^summary/ { print $3 }')" 37
    kp export --format=pprof -o profile dpNic
    has "$(pprof -top -sample_index=samples profile)" "of 37 total"
    same "$(kp export --format=folded | awk '{ sum += $NF } END { print sum }')" 537
    refused 1 "only interrupts" -- kp export --format=folded stopped
}

@test "hostile names stay text in every output" {
    replay "$DIR" <<'END'
kernel =cmd|'/c"calc' </script><img%20src=x> a;b%0Ac%1B[2J%FF
task 5 @SUM(1)%1B]0;x%07
mark </script>
sample 3 =cmd|'/c"calc' a;b%0Ac%1B[2J%FF
sample 2 a;b%0Ac%1B[2J%FF </script><img%20src=x>
wait 1000
END
    for command in "report -l --by=task" "report -c" "report --tree" annotate "annotate -s" "export --format=callgrind" "export --format=folded"; do
        # shellcheck disable=SC2086 # several words
        kp $command 2>&1 | iconv -f UTF-8 -t UTF-8 >out
        has "$(<out)" calc
        [[ $(<out) != *[$'\e\a']* ]]
    done
    same "$(awk -F';' '{ print NF }' out)" $'2\n2'
    same "$(report '.rows[0] | .symbol + " " + .comm' -l --by=task)" "=cmd|'/c\"calc' @SUM(1)\\x1b]0;x\\x07"
    kp report -l --by=task --format=csv 2>/dev/null | /usr/bin/python3 -c '
import csv, sys
cells = [cell for row in csv.reader(sys.stdin) for cell in row]
assert any("calc" in cell for cell in cells) and not any(cell.startswith(tuple("=+-@")) for cell in cells), cells'
    kp export -o page.html
    same "$(grep -o '</script>\|<img' page.html | tr -d '\n')" "</script></script></script>"
    has "$(page_data <page.html)" calc
    same "$(grep -cE 'https?://' page.html)" 0
}
