#!/usr/bin/env bats
# Requests: those of a test driver, whose times are known, and those of real disks.
load guest

# row OPERATION JQ-FILTER ARGUMENT...: from that operation's only row.
row() {
    report "[.rows[] | select(.operation == \"$1\")] | select(length == 1)[0] | $2" --requests "session:${SESSION:-with-bpf}" "${@:3}"
}

# takes OPERATION MILLISECONDS: its median is that long, and less than half a millisecond more.
takes() {
    holds "$(row "$1" .p50_ns requests) >= $2 * 990000"
    holds "$(row "$1" .p50_ns requests) < $2 * 1000000 + 500000"
}

FACTS='"\(.device) \(.requests) \(.errors) \(.symbol)"'

@test "I2C transfers are counted once, also those made for SMBus, with their errors" {
    recorded requests
    same "$(row i2c "$FACTS" requests)" "i2c-9 20 5 requests_i2c"
    takes i2c 2
}

@test "an SPI message is one request, however many transfers it has" {
    recorded requests
    same "$(row spi "$FACTS" requests)" "spi7.0 20 0 requests_spi"
    takes spi 6
}

@test "a device's callbacks are requests of the driver's functions" {
    recorded requests
    same "$(row probe "$FACTS" requests)" "requests.0 1 0 requests_probe"
    same "$(row runtime-resume "$FACTS" requests)" "requests.0 20 0 requests_runtime_resume"
    same "$(row runtime-suspend "$FACTS" requests)" "requests.0 20 0 requests_runtime_suspend"
    same "$(row suspend "$FACTS" requests)" "requests.0 1 1 requests_suspend"
    holds "$(row probe .p50_ns requests) >= 19800000" # the daemon runs meanwhile, for the new module
    takes runtime-resume 8
    takes suspend 5
}

@test "kprof_begin() and kprof_end() are paired by name and key" {
    recorded requests
    same "$(row dma "$FACTS" requests)" " 40 0 requests_own"
    same "$(row reset "$FACTS" requests)" " 20 0 requests_own"
    takes dma 4
    takes reset 1
}

@test "plain kp_record counts a disk's requests exactly" {
    recorded block_requests
    same "$(row read "$FACTS" nvme since:begin until:end)" "nvme0n1 200 0 nvme_queue_rq"
    same "$(row write "$FACTS" nvme since:begin until:end)" "nvme0n1 50 0 nvme_queue_rq"
    same "$(row read '.queued_ns > 0 and .device_ns > 0' nvme since:begin until:end)" true
}

@test "a SCSI disk's requests are its host driver's, and URBs are of both their drivers" {
    recorded block_requests
    same "$(row read '"\(.device) \(.requests) \(.errors)"' usb-storage since:begin until:end)" "sda 100 0"
    # Each command is one URB out, and then its data and its status come in.
    local commands
    commands=$(report '[.rows[] | select(.device == "sda").requests] | add' --requests session:with-bpf usb-storage since:begin until:end)
    same "$(row bulk-out .requests usb-storage since:begin until:end)" "$commands"
    same "$(row bulk-in .requests xhci_hcd since:begin until:end)" "$((commands + 100))"
}

@test "without BPF, transfers are paired from their tracepoints" {
    recorded requests
    SESSION=current
    same "$(row i2c '"\(.device) \(.requests) \(.errors)"' requests)" "i2c-9 20 5"
    same "$(row spi '"\(.device) \(.requests) \(.errors)"' requests)" "spi7.0 20 0"
    takes i2c 2
    takes spi 6
    has "$(kp report --requests)" "cannot be recorded here" "runtime PM"
}

@test "without BPF, so are block requests" {
    recorded block_requests
    SESSION=current
    same "$(row read '"\(.device) \(.requests) \(.errors) \(.image)"' nvme since:begin until:end)" "nvme0n1 200 0 nvme"
    same "$(row write .requests nvme since:begin until:end)" 50
}

@test "a request that outlasts the recording is a suspect" {
    recorded unfinished_request
    same "$(report '.findings[0] | "\(.kind) \(.symbol) \(.suspect)"' --summary scsi_debug)" "request scsi_debug_queuecommand true"
    holds "$(SESSION=current row read .unfinished_ns scsi_debug) >= 1000000000"
}

@test "a packet that pcnet32 has sent is no drop" {
    recorded sent_packets
    holds "$(report '[.rows[].count] | add' --interrupts pcnet32) >= 200"
    same "$(report '[.rows[] | select(.reason == "NOT_SPECIFIED").drops] | add // 0' --drops)" 0
}

@test "an interface that drops is seen after 1,100 others, and one that copies inherits nothing from the last" {
    recorded senders
    same "$(report '.rows[] | select(.kind == "transmit") | "\(.device) \(.drops) \(.symbol)"' --drops senders)" "dropper 10 senders_xmit"
}

@test "a disk is listed for the driver that it is bound to, and its waits end where libata hands it back" {
    recorded scsi_hosts
    SESSION=working
    same "$(row read '"\(.requests) \(.symbol)"' ahci)" "200 ata_scsi_queuecmd"
    lacks "$(report '.rows[] | .symbol, .woken_by[].symbol' --waits session:working libata)" ata_scsi_queuecmd
    same "$(report '[.rows[] | select(.part == "ended")] | length > 0' --waits session:working libata)" true
}

@test "the reset of a link as ahci loads is no suspect" {
    recorded scsi_hosts
    same "$(report '[.findings[] | select(.kind == "wait").suspect] | unique | tostring' --summary session:loading libata scsi_mod)" "[false]"
}

@test "a device that is bound through sysfs has its probe" {
    recorded scsi_hosts
    same "$(SESSION=working row probe .symbol)" cmos_pnp_probe
}

@test "a card's last packets are counted though it went with its driver" {
    recorded scsi_hosts
    # Each ping is a packet out and one in.
    holds "$(report '.rows[0] | .total_ns / .cost_per_packet | round' --interrupts --per=packet:eth0 session:unloading e1000) >= 1000"
}

@test "a real controller's SMBus transfers are counted with their errors, with and without BPF" {
    recorded block_requests
    same "$(row i2c '"\(.requests) \(.errors) \(.symbol)"' i2c_piix4 since:begin until:end)" "4 1 piix4_access"
    same "$(SESSION=current row i2c '"\(.requests) \(.errors)"' since:begin until:end)" "4 1"
}
