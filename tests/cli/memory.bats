#!/usr/bin/env bats
# Leaks, growth and DMA mappings, on replayed sessions with exact answers.
load cli

# A real object file stands in for the driver, so that it has imports.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >dpNic.c <<'END'
void cma_alloc(void);
void dp_open(void) { cma_alloc(); }
void dp_receive(void) { cma_alloc(); }
void dp_xmit(void) { cma_alloc(); }
void dp_complete(void) { cma_alloc(); }
void dp_close(void) { cma_alloc(); }
END
    cc -O1 -g -c -fno-optimize-sibling-calls dpNic.c
    ld -r --build-id -o dpNic.ko dpNic.o
}

# record <LINES
record() {
    local offset name
    {
        echo kernel __kmalloc kfree dma_map_page_attrs kthread
        echo "load dpNic $BATS_FILE_TMPDIR/dpNic.ko 0"
        nm "$BATS_FILE_TMPDIR/dpNic.ko" | while read -r offset _ name; do
            [[ $name != dp_* ]] || echo "place $name $((16#$offset + 2))"
        done
        printf '%s\n' 'load usbcore 1 1 usb_alloc_urb' 'task 100 sender' 'wait 500' 'sample 1 dp_open'
        cat
    } | replay "$DIR" "${START:-1800000000}"
    cp "$BATS_FILE_TMPDIR/dpNic.ko" .
}

# each_second COUNT LINE...: in the lines, @ stands for the second's number and ^ for the one before.
each_second() {
    local second lines
    for second in $(seq "$1"); do
        lines=$(printf '%s\n' "${@:2}" 'wait 1000')
        lines=${lines//@/$second}
        echo "${lines//^/$((second - 1))}"
    done
}

findings() {
    report '[.findings[] | select(.bytes > 0) | "\(.kind) \(.symbol) \(.bytes) \(.suspect)"] | join("|")' --summary "$@"
}

@test "a line that grows is a suspect with its rate, and the lines that free the rest are named" {
    each_second 10 'allocate @ 120x1024 __kmalloc dp_receive' 'free @ 19 kfree dp_complete' 'free @ 1 kfree dp_close' | record
    same "$(findings dpNic)" "growth dp_receive 1024000 true"
    has "$(kp report --summary dpNic)" "100.0 KiB and 100 allocations a second" "freed at dp_close (dpNic.c:6) and dp_complete (dpNic.c:5)"
}

@test "a ring is no growth: filled at once, filled slowly, or filled anew all the time" {
    {
        echo 'allocate 100 4096x2048 __kmalloc dp_open'
        echo 'allocate 0 256x2048 __kmalloc dp_receive'
        each_second 5 'allocate 20@ 50x2048 __kmalloc dp_xmit' 'allocate @ 256x2048 __kmalloc dp_receive' 'free ^'
        each_second 15 'allocate @ 256x2048 __kmalloc dp_receive' 'free @'
    } | record
    same "$(report '[.rows[].live_allocations] | join(" ")' --memory dpNic)" "4096 256 250"
    same "$(findings dpNic)" ""
}

@test "a slow leak shows beside the ring that its line has filled" {
    { echo 'allocate 100 4096x2048 __kmalloc dp_receive' && each_second 12 'allocate @ 4x2048 __kmalloc dp_receive'; } | record
    has "$(findings dpNic)" "growth dp_receive"
    has "$(kp report --summary dpNic)" "4.0 allocations a second"
}

@test "a large growth that has ended is told, and is no suspect" {
    { each_second 5 'allocate @ 100x1048576 __kmalloc dp_xmit' && echo 'wait 60000'; } | record
    same "$(findings dpNic)" "growth dp_xmit 524288000 false"
}

@test "what a library has allocated for a driver is the driver's leak, and not the library's" {
    printf '%s\n' 'allocate 1 5x100 __kmalloc usb_alloc_urb dp_xmit' 'free 1 2 kfree usb_alloc_urb dp_complete' 'unload 0' 'wait 100' | record
    same "$(findings)" "leak dp_xmit 300 true"
    same "$(findings usbcore)" ""
    same "$(report '.rows[] | "\(.allocations) \(.live_allocations) \(.leaked_allocations)"' --memory dpNic)" "5 3 3"
    has "$(kp report --summary dpNic)" "3 of its 5 allocations"
    has "$(kp report --summary)" "freed at dp_complete"
}

@test "mappings have a table of their own, with their count for each packet" {
    printf '%s\n' 'traffic eth0 1000' 'allocate 1 100 __kmalloc dp_open' 'dma-map 2 500x1500 0 dma_map_page_attrs dp_xmit' 'free 2 490' \
        'unload 0' 'wait 1500' | record
    same "$(report '[.rows[].symbol] | join(" ")' --memory dpNic)" dp_open
    same "$(report '.dma_mappings[] | "\(.symbol) \(.mappings) \(.leaked_mappings) \(.bounced_mappings)"' --memory dpNic)" "dp_xmit 500 10 0"
    holds "$(report '.dma_mappings[0] | .mappings_per_packet * .bytes / .cost_per_packet | round' --memory --per=packet:eth0 dpNic) == 500"
    same "$(findings dpNic)" "leak dp_xmit 15000 true|leak dp_open 100 true"
    has "$(kp doctor --verify)" dma-mappings:
}

@test "bouncing is one finding, which names the mask" {
    printf '%s\n' 'dma-map 1 500x1500 32 dma_map_page_attrs dp_xmit' 'dma-map 2 400x1500 32 dma_map_page_attrs dp_receive' 'wait 100' | record
    same "$(findings dpNic)" "bounce dp_xmit 750000 true"
    has "$(kp report --summary dpNic)" swiotlb "DMA mask has 32 bits"
}

@test "after a restart what was live is unknown, and a leak stays one" {
    printf '%s\n' 'allocate 1 7x100 __kmalloc dp_open' 'unload 0' 'wait 100' 'allocate 2 10x64 __kmalloc usb_alloc_urb' 'free 2 1' 'wait 100' | record
    same "$(report '[.rows[] | "\(.symbol) \(.live_allocations)"] | join("|")' --memory)" "dp_open 7|usb_alloc_urb 9"
    printf '%s\n' 'allocate 1 3x10 __kmalloc dp_xmit' 'wait 100' | START=1800000100 record
    same "$(report '[.rows[] | "\(.symbol) \(.live_allocations) \(.leaked_allocations)"] | join("|")' --memory)" \
        "dp_open 7 7|dp_xmit 3 0|usb_alloc_urb 0 0"
    has "$(kp report --memory)" "9 allocations were live when the daemon was restarted"
}

@test "a report says what the driver imports and --memory does not follow" {
    printf '%s\n' 'allocate 1 100 __kmalloc usb_alloc_urb' 'wait 100' | record
    has "$(kp report --memory dpNic 2>&1)" "does not follow" "pages from CMA (cma_alloc)"
    has "$(kp report --summary dpNic 2>&1)" "pages from CMA (cma_alloc)"
    lacks "$(kp report --memory usbcore 2>&1)" "does not follow"
}
