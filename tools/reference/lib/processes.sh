# shellcheck shell=bash
# Starting, stopping and awaiting background processes.

# wait_for SECONDS WHAT CMD...
wait_for() {
    local end=$((SECONDS + $1)) what=$2
    shift 2
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || die "timed out waiting for $what; see $STATE/log"
        sleep 0.3
    done
}

# A pid file holds "pid start-time", so a recycled pid is never signalled.
birth() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" {print $20}'; }

running() {
    local pid born
    [[ -s $STATE/run/$1.id ]] && read -r pid born <"$STATE/run/$1.id" &&
        [[ $born && $(birth "$pid") == "$born" ]]
}

start() {
    local name=$1
    shift
    running "$name" && return
    setsid "$@" </dev/null >>"$STATE/log/$name.log" 2>&1 &
    echo "$! $(birth $!)" >"$STATE/run/$name.id"
    disown
}

stop() {
    local pid end=$((SECONDS + ${2:-10}))
    if running "$1"; then
        read -r pid _ <"$STATE/run/$1.id"
        kill "$pid" 2>/dev/null || true
        while running "$1" && ((SECONDS < end)); do sleep 0.1; done
        kill -KILL -- "-$pid" 2>/dev/null || true # whatever is left of its own group
    fi
    rm -f "$STATE/run/$1.id"
}

# ready NAME CMD...: wait until CMD succeeds, giving up at once if NAME exits.
ready() {
    local name=$1
    shift
    ready_or_gone() { ! running "$name" || "$@"; }
    wait_for 300 "$name" ready_or_gone "$@"
    running "$name" || die "$name exited; see $STATE/log/$name.log"
}

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1"); }
