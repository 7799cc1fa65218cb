#!/usr/bin/env bats
# Names, lines and assembly for each kind of binary that toolchains and distributions make.
load cli

# `work` has a function from a header inlined into it, and another into that.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >churn.h <<'END'
struct shared { long a_first_field, a_second_field, a_third_field, a_fourth_field; };
static inline __attribute__((always_inline)) void step(volatile struct shared *s) {
    s->a_first_field += 0x1234567;
}
static inline __attribute__((always_inline)) void churn(volatile struct shared *s, int turns) {
    for (int n = 0; n < turns; n++) step(s);
}
END
    cat >work.c <<'END'
#include "churn.h"
volatile struct shared counters;
static __attribute__((noinline)) void work(int turns) {
    churn(&counters, turns);
}
void start(int turns) { work(turns); work(turns / 2); }
END
    printf 'void start(int);\nint main(int count, char **words) { start(count * TURNS); return 0; }\n' >main.c
    build plain cc -g
    cp plain stripped
    objcopy --only-keep-debug plain plain.debug
    strip stripped
}

INLINED='work step@churn.h:3 churn@churn.h:6 work@work.c:4'
WORK=$BATS_FILE_TMPDIR

# build OUTPUT COMPILER FLAG...
build() {
    "${@:2}" -O2 -DTURNS=40000000 -o "$1" "$BATS_FILE_TMPDIR"/{main,work}.c
}

# address_of FILE PATTERN: of the first instruction that matches. LLVM's objdump knows every target,
# and is slow to start, so it is only for foreign code.
address_of() {
    "${OBJDUMP:-objdump}" -d --no-show-raw-insn "$1" | awk -F: -v pattern="$2" '$0 ~ pattern { print $1; exit }' | tr -d ' '
}

# hot FILE OPTION...: what is known of the addition in `step`, and any warning.
hot() {
    address_of "$1" '19088743|0x1234567' | look_up "${@:2}" "$1" 2>&1
}

# names FILE --section=NAME OPTION...: the functions of its instructions, without repeats.
names() {
    objdump -d --no-show-raw-insn "$2" "$1" | sed -n 's/^ *\([0-9a-f]*\):\t.*/\1/p' |
        look_up "${@:3}" "$1" 2>&1 | cut -d' ' -f1 | uniq | xargs
}

build_id() {
    readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# module OUTPUT FLAG...: a relocatable file with a build id, as a .ko is.
module() {
    cc -O2 -c -o module.o "${@:2}" "$WORK/work.c"
    ld -r --build-id -o "$1" module.o
}

hot_in_module() {
    echo ".text $(address_of "$1" '19088743|0x1234567')" | look_up "${@:2}" "$1" 2>&1
}

@test "compressed DWARF gives the same lines: zlib, GNU's zlib and zstd, in programs and modules" {
    same "$(hot "$WORK/plain")" "$INLINED"
    module plain.ko -g
    for method in zlib zlib-gnu zstd; do
        objcopy --compress-debug-sections=$method "$WORK/plain" packed
        objcopy --compress-debug-sections=$method plain.ko packed.ko
        same "$method $(hot packed)" "$method $INLINED"
        same "$method $(hot_in_module packed.ko)" "$method $INLINED"
    done
}

@test "split DWARF gives inlined functions, from .dwo files and from packages" {
    for compiler in 'gcc -gdwarf-4' 'gcc -gdwarf-5' 'clang -gdwarf-4' 'clang -gdwarf-5'; do
        # shellcheck disable=SC2086
        $compiler -g -gsplit-dwarf -O2 -DTURNS=9 -c "$WORK"/{main,work}.c
        cc -o split main.o work.o
        same "$compiler $(hot split)" "$compiler $INLINED"
        # LLVM 14 cannot package the DWARF 5 of GCC, and binutils no DWARF 5 at all.
        [[ $compiler != 'gcc -gdwarf-5' ]] || continue
        llvm-dwp -o split.dwp main.dwo work.dwo
        rm main.dwo work.dwo
        same "$compiler $(hot split)" "$compiler $INLINED"
        rm split.dwp
    done
}

@test "a module's split DWARF is found after a move, and that of another build is refused" {
    module split.ko -g -gsplit-dwarf
    mkdir elsewhere
    objcopy --compress-debug-sections=zstd module.dwo elsewhere/module.dwo
    module other.ko -g -gsplit-dwarf -Dstep=other_step
    same "$(hot_in_module split.ko -p elsewhere)" "$INLINED"
    run -0 hot_in_module split.ko
    has "$output" 'no such file of this build was found' 'work @churn.h:3'
}

@test "DWARF that dwz shares is found by its id, in GNU's form and in DWARF 5's" {
    mkdir elsewhere
    for form in --no-dwarf-5 --dwarf-5; do
        cp "$WORK/plain" first
        cp "$WORK/plain" second
        dwz ${form#--no-dwarf-5} -m common.debug first second
        same "$form $(hot first)" "$form $INLINED"
        mv common.debug elsewhere
        same "$form $(hot first -p elsewhere)" "$form $INLINED"
    done
    build third cc -g -Dstep=stop
    cp third fourth
    dwz --dwarf-5 -m common.debug third fourth
    run -0 hot first
    has "$output" 'moved by dwz to common.debug'
    lacks "$output" stop
}

@test "a debug file is found in each of the standard places" {
    local id place
    id=$(build_id "$WORK/plain")
    mkdir -p root/usr/bin
    objcopy --add-gnu-debuglink="$WORK/plain.debug" "$WORK/stripped" root/usr/bin/app
    same "$(hot root/usr/bin/app -g /usr/bin/app -r root)" -
    for place in usr/bin/{,.debug/}plain.debug usr/bin/app.debug usr/lib/debug/{usr/,}bin/{plain.debug,app,app.debug} \
        "usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"; do
        install -D "$WORK/plain.debug" "root/$place"
        same "$place $(hot root/usr/bin/app -g /usr/bin/app -r root)" "$place $INLINED"
        rm "root/$place"
    done
    install -D "$WORK/plain.debug" "store/.build-id/${id:0:2}/${id:2}/debug"
    same "$(hot root/usr/bin/app -p store)" "$INLINED"
}

@test "build ids of any length find their debug files, also where format 1 cut them" {
    local bytes id
    for bytes in 4 16 32 64; do
        id=$(seq -f %02g "$bytes" | tr -d '\n')
        build app cc -g -Wl,--build-id="0x$id"
        mkdir -p root/usr/lib/debug/.build-id/01
        objcopy --only-keep-debug app "root/usr/lib/debug/.build-id/01/${id:2}.debug"
        strip app
        same "$bytes $(hot app -r root)" "$bytes $INLINED"
        same "$bytes $(hot app -r root -1)" "$bytes $INLINED"
    done
}

@test "with no build id, the debug link's checksum decides" {
    build app cc -g -Wl,--build-id=none
    objcopy --only-keep-debug app app.debug
    objcopy --strip-all --add-gnu-debuglink=app.debug app
    same "$(hot app)" "$INLINED"
    objcopy --redefine-sym work=play app.debug
    same "$(hot app)" -
}

@test "a file with the same id and other symbols gives no names" {
    build left cc -Dwork=left
    build rite cc -Dwork=rite
    same "$(build_id left)" "$(build_id rite)"
    same "$(hot left)" left
    same "$(hot left -g rite)" -
}

@test "a module's file with the same id and other names does not displace those that were loaded" {
    printf '.type NAME, %%function\nNAME: .fill 256\n.size NAME, 256\n' >dp.S
    for name in left rite; do
        cc -c -DNAME=$name dp.S
        ld -r --build-id -o dp-$name.ko dp.o
    done
    same "$(build_id dp-left.ko)" "$(build_id dp-rite.ko)"
    replay "$DIR" <<<$'kernel work\nload dp dp-left.ko 0 left\nsample 5 left'
    rm -f dp-left.ko "$DIR"/images/*/module.ko*
    run -0 --separate-stderr report '.rows[0].symbol' -l ./dp-rite.ko
    same "$output" left
    # shellcheck disable=SC2154 # set by run
    has "$stderr" 'another name for left'
}

@test "MiniDebugInfo and the exported symbols together name a stripped file" {
    build app cc -rdynamic
    objcopy --only-keep-debug --strip-symbol=start app mini
    xz mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz app small
    same "$(hot small)" work
    same "$(address_of app '^0.*<start>' | cut -d'<' -f1 | look_up small)" start
}

@test "labels inside a function leave it whole, and a function inside another ends" {
    cat >labels.s <<'END'
        .type outer, %function
        .globl outer, exported
outer:
a:      nop
again:  nop
exported: nop
        .type inner, %function
inner:  nop
        .size inner, . - inner
        nop
        .size outer, . - outer
untyped: nop
END
    cc -nostdlib -static -Wl,-e,outer -o labels labels.s
    same "$(names labels --section=.text)" 'outer inner outer untyped'
}

# stubs TARGET LINKER-FLAG...: links a program that calls `one` and `two` in a library.
stubs() {
    echo 'void one(void) {} void two(void) {}' >library.c
    echo 'void one(void), two(void); void _start(void) { one(); two(); }' >caller.c
    [[ ${compiled_for-} == "$1" ]] || clang --target="$1" -fPIC -c library.c caller.c
    compiled_for=$1
    "$2" -shared -o library.so library.o
    "${@:2}" -o caller caller.o library.so
}

# The names of the places that _start calls, each of which must cover at least two instructions.
called() {
    local target
    llvm-objdump -d --no-show-raw-insn --disassemble-symbols=_start caller |
        sed -En 's/.*\s(call[lq]?|bl)\s+0x([0-9a-f]+).*/\2/p' |
        while read -r target; do printf '%x\n' $((16#$target)) $((16#$target + 7)); done |
        look_up caller 2>&1 | grep -v '^_start\|thunk' | xargs
}

@test "PLT stubs are named in each linker's layouts, for x86-64, i386, arm64 and ARM" {
    local form
    while read -ra form; do
        stubs "${form[@]}" 2>/dev/null
        same "${form[*]}: $(called)" "${form[*]}: one@plt one@plt two@plt two@plt"
    done <<'END'
x86_64-linux-gnu ld.lld
x86_64-linux-gnu ld.lld -z force-ibt
x86_64-linux-gnu ld.lld -z retpolineplt
x86_64-linux-gnu ld.lld -z retpolineplt -z now
i386-linux-gnu ld.lld
i386-linux-gnu ld.lld -pie -z force-ibt
aarch64-linux-gnu ld.lld
aarch64-linux-gnu ld.lld -z force-bti -z pac-plt
armv7-linux-gnueabihf ld.lld
END
}

@test "GNU ld's PLT is named whole: its header, both halves of a stub, and indirect functions" {
    [[ $(uname -m) == x86_64 ]] || skip "the layouts are those of x86-64"
    stubs x86_64-linux-gnu ld
    same "$(names caller --section=.plt | tr ' ' '\n' | sort | xargs)" '.plt one@plt two@plt'
    stubs x86_64-linux-gnu ld -z ibtplt
    same "$(called)" 'one@plt one@plt two@plt two@plt'
    same "$(names caller --section=.plt | tr ' ' '\n' | sort | xargs)" '.plt one@plt two@plt'
    same "$(names "$WORK/stripped" --section=.plt.got)" __cxa_finalize@plt
    cat >caller.c <<'END'
static void fast(void) {}
static void *choose_one(void) { return fast; }
void one(void) __attribute__((ifunc("choose_one")));
void _start(void) { one(); }
END
    cc -nostdlib -static -o caller caller.c
    same "$(called)" 'one@plt one@plt'
}

# assembly TARGET SOURCE: the instructions of a function that has this source.
assembly() {
    printf '.globl _start\n.type _start, %%function\n%b\n.size _start, . - _start\n' "$2" >code.s
    clang --target="$1" -c code.s
    ld.lld -o code code.o
    OBJDUMP=llvm-objdump address_of code '^0.*<_start>' | cut -d'<' -f1 | look_up -a code | tr -s ' ' | sed 's/ [0-9a-f]* </ </'
}

@test "32-bit x86, ARM and Thumb code is read in its own instruction set" {
    same "$(assembly i386-linux-gnu '_start: inc %eax; jmp _start')" $'inc %eax\njmp <_start>'
    same "$(assembly armv7-linux-gnueabihf '_start: add r0, r1, r2; b _start')" $'add r0, r1, r2\nb <_start>'
    same "$(assembly armv7-linux-gnueabihf '.thumb\n_start: adds r0, #1; bx lr')" $'adds r0, #1\nbx lr'
}

@test "a compressed module on the search path gives names and lines, and a truncated one a warning" {
    module dp.ko -g
    for packer in gzip xz zstd cat; do
        local file=path/dp.ko.$packer
        mkdir path
        $packer <dp.ko >"$file"
        same "$packer $(hot_in_module dp.ko -g gone/dp.ko -p path)" "$packer $INLINED"
        truncate -s -100 "$file"
        run -0 hot_in_module dp.ko -g gone/dp.ko -p path
        has "$output" "cannot read $file" truncated
        rm -r path
    done
}

# serve PAUSE PARTS
serve() {
    background "$SOURCE/tests/helpers/slow_debuginfod.py" "$WORK/plain.debug" "$1" "$2" port >requests
    eventually test -s port
    DEBUGINFOD_URLS=http://127.0.0.1:$(<port)
    export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
}

@test "debuginfod may take longer than the timeout while it makes progress, and shows that" {
    serve 0.05 48
    cp "$WORK/stripped" app
    DEBUGINFOD_TIMEOUT=2 run -0 hot app
    has "$output" 'debuginfod: fetching app, ' "$INLINED"
    same "$(<requests)" "/buildid/$(build_id app)/debuginfo"
}

@test "debuginfod is given up on when it stalls, and not asked again" {
    serve 60 1
    cp "$WORK/stripped" app
    DEBUGINFOD_TIMEOUT=1 run -0 hot app
    has "$output" 'warning: debuginfod: nothing came for 1 s'
    eventually test -s requests
    same "$(wc -l <requests)" 1
}

# replay_loaded_before MODULE.ko [LINE]: a session that has the module's build id, and no copy of its file.
replay_loaded_before() {
    replay "$DIR" "$((EPOCHSECONDS + 60))" <<<"kernel idle
${2:-}
load early $1 0
place at 1
sample 900 at
wait 1000"
}

# build_early FOLDER NUMBER
build_early() {
    mkdir -p "$1"
    echo "int early_poll(int *status) { return *status + $2; }" >"$1/early.c"
    (cd "$1" && cc -O2 -g -c early.c && ld -r --build-id -o early.ko early.o)
}

@test "a module that was loaded before the recording is found below the current folder, by its build id" {
    build_early built 1
    replay_loaded_before "$PWD/built/early.ko"
    mkdir -p work/src/drivers elsewhere
    build_early work/old 2
    mv built/early.ko work/src/drivers
    lacks "$(cd elsewhere && kp report --by=line early 2>/dev/null)" early.c:1
    has "$(cd work && kp report --by=line early)" early.c:1
    has "$(cd work && report '.findings[0].command' --summary early)" "--image-path=$PWD/work"
}

@test "a module that was loaded before the recording is found where an earlier build was loaded from" {
    build_early built 1
    replay_loaded_before "$PWD/built/early.ko" "loaded-from $PWD/built/early.ko"
    mv "$DIR/samples/current" "$DIR/samples/yesterday"
    build_early built 2
    replay_loaded_before "$PWD/built/early.ko"
    mkdir elsewhere
    has "$(cd elsewhere && kp report --by=line early)" early.c:1
}

@test "a large file's functions are cached, and a renamed function is not taken from there" {
    export XDG_CACHE_HOME=$PWD
    echo 'const char ballast[3 << 20] = {1};' >ballast.c
    build large cc ballast.c
    objcopy --redefine-sym work=toil large renamed
    same "$(stat -c %s renamed)" "$(stat -c %s large)"
    same "$(hot large)" work
    entry=$(echo kprof/*.functions)
    ln "$entry" first
    touch -d yesterday "$entry"
    same "$(hot large)" work
    [[ $entry -ef first && $entry -nt ballast.c ]]
    same "$(hot renamed)" toil
    for other in kprof/*.functions; do
        [[ $other -ef first ]] || cp first "$other"
    done
    same "$(hot renamed)" toil
}

@test "stubs that were cached without a debug file get their names from it later" {
    export XDG_CACHE_HOME=$PWD/cache
    echo 'const char ballast[3 << 20] = {1};' >ballast.c
    build large cc -g -static ballast.c
    stub=$(objdump -h large | awk '$2 == ".plt" { print $4 }')
    right=$(look_up large <<<"$stub")
    has "$right" @plt
    rm -r cache
    objcopy --only-keep-debug large aside
    strip large
    same "$(look_up large <<<"$stub")" .plt
    mv aside large.debug
    same "$(look_up large <<<"$stub")" "$right"
}
