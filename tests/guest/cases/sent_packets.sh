# shellcheck shell=dash
# kernels: 6.1 6.12? newest?
# modules: pcnet32
# qemu: -netdev hubport,id=pc0,hubid=1 -device pcnet,netdev=pc0,romfile=
# qemu: -netdev hubport,id=pc1,hubid=1 -device pcnet,netdev=pc1,romfile=
# clock: instructions
# pcnet32 frees each packet that it has sent with dev_kfree_skb_any().
echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
/usr/bin/modprobe pcnet32
unshare -n sleep 280 &
far=$!
sleep 0.2
ip link set eth1 netns $far
nsenter -t $far -n sh -c 'ip addr add 10.9.9.2/24 dev eth1 && ip link set eth1 up'
ip addr add 10.9.9.1/24 dev eth0
ip link set eth0 up
until ping -c 1 -W 1 10.9.9.2; do :; done
kp_record -q -- ping -q -A -c 200 10.9.9.2
kill $far
