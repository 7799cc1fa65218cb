#!/usr/bin/env bats
# kprof deletes, moves and overwrites only what it wrote.
load cli
load replayed

# seed FOLDER...: the user's files, under names of their own and under some that look like kprof's.
seed() {
    local folder name
    for folder; do
        mkdir -p "$folder/board-rev2"
        for name in notes.txt board-rev2/rootfs.img .hidden backup.kps manifest.json journal.txt module.ko.orig; do
            echo "mine: $folder/$name" >"$folder/$name"
            echo "$folder/$name" >>seeded
        done
    done
    chmod -R go-w "$DIR"
}

seeds_are_whole() {
    local file
    holds "$(wc -l <seeded) > 0"
    while read -r file; do
        same "$(cat "$file" 2>&1 || true)" "mine: $file" || return
    done <seeded
}

seed_every_folder() {
    local folders
    mapfile -t folders < <(find "$DIR" -type d ! -name board-rev2)
    seed "${folders[@]}" "$DIR"/samples/current/{damaged,calls,other,user} "$DIR"/samples/{.next,.discarded-7}
}

own_files_left() {
    find "$DIR/samples" "$DIR/images" -type f | grep -vxFf seeded || true
}

@test "a folder with the user's images/ and samples/ keeps them, whatever records there" {
    use_replayed_machine
    seed "$DIR" "$DIR"/{images,images/cafe,samples,samples/bpf,samples/bpf/kernel,samples/current}
    for name in lock .reserve images/cafe/{module.ko,symbols,binary}; do
        echo "mine: $DIR/$name" >"$DIR/$name"
        echo "$DIR/$name" >>seeded
    done
    kp control --reset
    kp record -q --duration=0.1
    kp record -q --max-size=1M --duration=0.1
    kp start
    kp control --reset
    kp control --save=one
    kp stop
    kp control --reset
    refused 1 "no saved session" -- kp control --delete=bpf
    kp control --delete='*'
    seeds_are_whole
    same "$(own_files_left)" ""
}

@test "files among kprof's own stay where they are when sessions are saved, dropped and deleted" {
    use_replayed_machine
    kp record -q --duration=0.1
    seed_every_folder
    kp record -q --duration=0.1
    seed "$DIR"/samples/before-* "$DIR"/samples/before-*/modules
    holds "$(samples dp_xmit dpNic 'session:before-*') > 0"
    kp control --save=one
    kp control --save=two --from=one
    kp doctor --verify 'session:*'
    kp control --delete='*'
    kp control --reset
    seeds_are_whole
    same "$(own_files_left)" ""
    kp record -q --duration=0.1
    kp doctor --verify
}

@test "--max-size drops and merges around the user's files" {
    varied_script 8 8000 | replay "$DIR"
    seed_every_folder
    varied_script 400 8000 | replay "$DIR" 1800000100
    holds "$(report .counters.expired) > 0"
    seeds_are_whole
}

@test "a user's file under a name that a session needs is refused, and left as it is" {
    use_replayed_machine
    for name in manifest journal modules/dpNic-0123456789abcdef.kps; do
        rm -rf "$DIR"
        install -D -m 600 "$SOURCE/README.md" "$DIR/samples/current/$name"
        refused 1 "did not write them" --session-dir -- kp record -q --duration=0.1
        refused 1 "did not write them" -- kp control --reset
        cmp "$SOURCE/README.md" "$DIR/samples/current/$name"
    done
}

@test "a user's file under the name of a sample file that is yet to come is not overwritten" {
    printf 'kernel f\nsample 5 f\nwait 1000\n' | replay "$DIR"
    install -D -m 600 "$SOURCE/README.md" "$DIR/samples/current/other/waits.kps"
    printf 'kernel f\nsample 5 f\nwait 500\nwaited 100 interruptible f\nwait 500\n' | replay "$DIR" 1800000100
    same "$(report '.events[0].samples')" 10
    kp control --reset
    cmp "$SOURCE/README.md" "$DIR/samples/current/other/waits.kps"
}

@test "only kprof's own log starts afresh" {
    use_replayed_machine
    mkdir -m 700 "$DIR"
    head -c 2M /dev/zero | tr '\0' x >"$DIR/kprofd.log"
    kp record -q --duration=0.1
    holds "$(stat -c %s "$DIR/kprofd.log") > 2 * 2^20"
    { echo "2027-01-02 14:05:03 stopped" && head -c 2M /dev/zero; } >"$DIR/kprofd.log"
    kp record -q --duration=0.1
    holds "$(stat -c %s "$DIR/kprofd.log") < 2^20"
}

# A session of the program ./spin, built from ./spin.c.
record_spin() {
    cp "$SOURCE/tests/helpers/spin.c" .
    cc -O1 -g -fdebug-prefix-map="$PWD"=. spin.c -o spin
    replay_programs <<END
$(program_lines 100 spin)
sample 10 spin_50
wait 1000
END
}

@test "no output replaces an archive, a binary, a file of a session or source code" {
    record_spin
    kp archive -o lab.kpa
    cp lab.kpa renamed
    xz -c spin >dpNic.ko.xz
    ln -s spin.c link.txt
    echo +fix >fix.patch
    tar czf src.tgz spin.c
    truncate -s 1M rootfs.img
    for file in fix.patch src.tgz rootfs.img lab.kpa renamed spin dpNic.ko.xz spin.c link.txt "$DIR/samples/current/manifest"; do
        cp "$file" before
        refused 1 "no output replaces" -- kp report -l -o "$file"
        refused 1 "no output replaces" -- kp export --format=folded -o "$file" archive:lab.kpa
        refused 1 "no output replaces" -- kp export --format=html -o "$file"
        refused 1 "no output replaces" -- kp diff -o "$file" session:current archive:lab.kpa
        refused 1 "no output replaces" -- kp start --log-file="$file"
        cmp before "$file"
    done
    kp export --format=pprof -o profile.pb.gz
    kp export --format=pprof -o profile.pb.gz
    ln spin.c hard.txt
    kp report -l -o hard.txt
    kp report -l -o hard.txt
    has "$(<hard.txt)" spin_50
    cmp spin.c "$SOURCE/tests/helpers/spin.c"
}

@test "kp_annotate -o replaces its own listings, and no source, edited or not" {
    record_spin
    kp archive --sources -o lab.kpa
    echo "/* edited */" >>spin.c
    cp spin.c edited
    refused 1 "would overwrite ./" --output-dir -- kp annotate -s -o . archive:lab.kpa
    cmp edited spin.c
    kp annotate -s -o listings archive:lab.kpa
    kp annotate -s -o listings archive:lab.kpa
    same "$(grep -c 'Command line' listings/spin.c)" 1
}

@test "kp_archive keeps the archive that was there, and replaces nothing else" {
    replay_sample
    kp archive -o lab.kpa
    cp lab.kpa first
    replay_sample 1800000100
    has "$(kp archive -o lab.kpa 2>&1)" "kept as lab.kpa.old"
    cmp first lab.kpa.old
    same "$(samples dp_xmit archive:lab.kpa.old) $(samples dp_xmit archive:lab.kpa)" "300 600"
    cp lab.kpa second
    refused 1 "is being read" -- kp archive -o lab.kpa archive:./lab.kpa
    refused 1 "is being read" -- kp archive -o lab.kpa archive:lab.kpa.old
    echo mine >lab.kpa.old
    refused 1 "lab.kpa.old is no archive" -- kp archive -o lab.kpa
    cmp second lab.kpa
    same "$(<lab.kpa.old)" mine
}

@test "an archive directory is written beside the user's images/" {
    replay_sample
    seed "$DIR" output/images
    kp archive -o output
    same "$(samples dp_xmit archive:output)" 300
    rm -r output/samples
    refused 1 "holds a profile already" -- kp archive -o output
    seeds_are_whole
}

@test "a user's folder with a file called manifest is no session, and no repair touches it" {
    replay_sample
    mkdir "$DIR/samples/lunch"
    echo soup >"$DIR/samples/lunch/manifest"
    lacks "$(kp control --list)" lunch
    lacks "$(kp doctor --verify 'session:*')" lunch
    run -1 kp doctor --repair session:lunch
    same "$(cd "$DIR/samples/lunch" && grep -r .)" manifest:soup
}
