# shellcheck shell=dash disable=SC2034
# sources: drivers/net/ethernet/realtek/8139cp.c
# objects: 8139cp
# modules: mii
# qemu: -netdev hubport,id=cp0,hubid=1 -device rtl8139,netdev=cp0,romfile=
# qemu: -netdev hubport,id=cp1,hubid=1 -device rtl8139,netdev=cp1,romfile=
module=8139cp
/usr/bin/modprobe mii

bring_up() {
    connect_cards
}

take_down() {
    disconnect_cards
}

work_default() {
    send_tcp
}

work_ping() {
    send_pings
}

work_configure() {
    configure_card
}

work_flood() {
    send_flood
}
