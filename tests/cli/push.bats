#!/usr/bin/env bats
load cli

serve() {
    export no_proxy=127.0.0.1 GOCACHE=$BATS_RUN_TMPDIR/go
    background python3 "$SOURCE/tests/helpers/pyroscope.py" "$@" 2>server.log
    eventually test -s port
    URL=http${1:+s}://127.0.0.1:$(<port)
}

ago() {
    echo $(($(date +%s) - $1))
}

received() {
    jq -s 'map(.samples) | add // 0' received
}

has_received() {
    [[ $(received) == "$1" ]]
}

@test "each slice is sent once, with labels, tenant and token, across restarts" {
    serve
    replay_sample "$(ago 100)"
    printf '\xef\xbb\xbfsecret \r\n' >token
    options=(--url="$URL/" --tenant=lab --token-file=token --label=rack=7)
    kp push "${options[@]}"
    same "$(jq -cS . received)" '{"authorization":"Bearer secret","labels":{"__name__":"process_cpu","host":"stage","kernel":"6.1.0-stage","rack":"7","service_name":"kprof"},"samples":1000,"tenant":"lab"}'
    kp push "${options[@]}"
    same "$(received)" 1000
    replay_sample "$(ago 50)"
    kp push "${options[@]}"
    same "$(received)" 2000
}

@test "--follow sends what comes later" {
    serve
    replay_sample "$(ago 100)"
    background kp_push --session-dir="$DIR" --url="$URL" --follow --interval=100ms
    eventually has_received 1000
    replay_sample "$(ago 50)"
    eventually has_received 2000
}

@test "retries are bounded, and what failed is not skipped" {
    serve
    replay_sample "$(ago 100)"
    echo 503 429 500 401 >failures
    run -1 kp push --url="$URL" --retries=1
    has "$output" "503" "trying again in 500 ms" "429"
    run -1 kp push --url="$URL"
    has "$output" "401" "check the credentials"
    same "$(received)" 0
    echo user:word >basic
    kp push --url="$URL" --basic-auth-file=basic
    same "$(jq -r '"\(.samples) \(.authorization)"' received)" "1000 Basic $(printf user:word | base64)"
}

@test "large profiles are split to fit, and what is too old is told" {
    serve
    replay_sample "$(ago 7200)"
    awk 'BEGIN {
        printf "kernel"; for (i = 0; i < 200; i++) printf " f%d", i; print ""
        for (i = 0; i < 40000; i++) print "sample 1 f" i % 200, "f" int(i / 200)
        print "wait 1000" }' | replay "$DIR" "$(ago 100)"
    has "$(kp push --url="$URL" 2>&1)" "1000 samples from before" "too old"
    same "$(received)" 40000
    holds "$(wc -l <received) >= 3"
}

@test "TLS is verified" {
    openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem 2>/dev/null
    cat key.pem ca.pem >both.pem
    serve both.pem
    replay_sample "$(ago 100)"
    refused 1 --ca-file -- kp push --url="$URL"
    kp push --url="$URL" --ca-file=ca.pem
    same "$(received)" 1000
}

@test "there is no default URL" {
    refused 2 --url=URL -- kp push
}

@test "neither a save nor a new build makes it skip samples" {
    serve
    replay_sample "$(ago 100)"
    kp push --url="$URL" dpNic
    replay_sample "$(ago 80)"
    kp control --save=meanwhile
    sed 's/load dpNic 1/load dpNic 2/' "$SOURCE/tests/formats/sample.replay" | replay "$DIR" "$(ago 60)"
    kp push --url="$URL" dpNic
    same "$(received)" $((3 * 850))
}

@test "options that select have cursors of their own, and a selection with nothing says why" {
    serve
    replay_sample "$(ago 100)"
    kp push --url="$URL" --since=walking
    kp push --url="$URL" --no-idle
    kp push --url="$URL"
    same "$(received)" $((60 + 900 + 1000))
    refused 1 "did you mean dpNic" -- kp push --url="$URL" dpNc
    DIR=nowhere refused 1 "No such file" --session-dir -- kp push --url="$URL"
}

@test "each host's samples go under its own label" {
    serve
    replay_sample "$(ago 100)"
    sed '/^kernel/a host other' "$SOURCE/tests/formats/sample.replay" | replay other "$(ago 100)"
    kp push --url="$URL" "archive:$DIR" archive:other
    same "$(jq -sc 'map([.labels.host, .samples]) | sort' received)" '[["other",1000],["stage",1000]]'
}
