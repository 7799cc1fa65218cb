# shellcheck shell=bash
# A kernel of a few files, which is compiled and linked so that each function lies where a replayed
# script puts it.

begin_kernel() {
    KERNEL_FILES=() KERNEL_FUNCTIONS=()
}

# kernel_file PATH FUNCTION...: those whose names start with a capital are global.
kernel_file() {
    local name linkage
    mkdir -p "$(dirname "$1")"
    for name in "${@:2}"; do
        linkage=static
        [[ $name != [A-Z]* ]] || linkage=
        echo "$linkage __attribute__((used)) void $name(void) { __asm__ volatile(\".fill 200, 1, 0x90\"); }"
    done >"$1"
    KERNEL_FILES+=("$1")
    KERNEL_FUNCTIONS+=("${@:2}")
}

# build_kernel DIRECTORY [INITCALL]...: leaves vmlinux there, and sets KERNEL_LINE for a script.
build_kernel() {
    local id name symbols=()
    KERNEL_LINE="kernel ${KERNEL_FUNCTIONS[*]}"
    mkdir -p "$1"
    printf '%s\n' "$KERNEL_LINE" "sample 1 ${KERNEL_FUNCTIONS[0]}" | replay "$1/probe"
    id=$(ls "$1/probe/images")
    rm -r "$1/probe"
    for name in "${@:2}"; do
        symbols+=("-Wl,--defsym=__initcall__kmod_${name}__1_2_init6=0")
    done
    cc -g -O1 -fno-toplevel-reorder -fno-ipa-icf -falign-functions=256 -nostdlib -static -no-pie \
        -Wl,-Ttext=0x1000000,-e,0,--defsym=_stext=0x1000000 -Wl,--build-id="0x${id}000000" "${symbols[@]}" \
        -o "$1/vmlinux" "${KERNEL_FILES[@]}"
    # A replayed kernel's id has nine bytes, and the linker would not pad such a note.
    printf '\x09' | dd of="$1/vmlinux" bs=1 conv=notrunc status=none \
        seek=$((16#$(objdump -h "$1/vmlinux" | awk '$2 == ".note.gnu.build-id" { print $6 }') + 4))
}

# range_line FIRST LAST DRIVERS [SHIFT]: a line of modules.builtin.ranges.
range_line() {
    local i start end
    for i in "${!KERNEL_FUNCTIONS[@]}"; do
        [[ ${KERNEL_FUNCTIONS[i]} != "$1" ]] || start=$((i * 256 + ${4:-0}))
        [[ ${KERNEL_FUNCTIONS[i]} != "$2" ]] || end=$((i * 256 + 201 + ${4:-0}))
    done
    printf '.text %08x-%08x %s\n' "$start" "$end" "$3"
}
