# shellcheck shell=dash disable=SC2034
# sources: drivers/net/ethernet/intel/e1000
# objects: e1000_main e1000_hw e1000_ethtool e1000_param
# Two cards back to back, one of them in a namespace of its own.
module=e1000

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
