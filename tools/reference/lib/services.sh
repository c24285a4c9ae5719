# shellcheck shell=bash
# The verbs that start and stop an instance.

SERVICES=(maintenance periodic rpc api api2 stub northd sb nb mariadb) # in stopping order

# Behind Keystone the answer is 401.
answers() {
    [[ $("${JAIL[@]}" curl -s -m 20 -o /dev/null -w '%{http_code}' \
        "http://127.0.0.1:${1:-$API_PORT}/v2.0/networks?limit=1&fields=id") =~ 200|401 ]]
}

start_maintenance() { start maintenance "${JAIL[@]}" neutron-ovn-maintenance-worker "${CONF[@]}" "$@"; }

# start_monolith WORKERS [ARGS]
start_monolith() {
    printf '[DEFAULT]\nbind_host = 127.0.0.1\nbind_port = %s\napi_workers = %s\n' \
        "$API_PORT" "$1" >"$STATE/etc/api.conf"
    start api "${JAIL[@]}" neutron-server "${CONF[@]}" --config-file /etc/neutron/api.conf "${@:2}"
    ready api answers
}

# start_uwsgi SERVICE PORT WORKERS [ARGS]
start_uwsgi() {
    local older=() # 2025.1 to 2026.1 tell the ring rows of this run from older ones by it
    ((MAJOR >= 29)) || older=(--set "start-time=$(date +%s)")
    start "$1" "${JAIL[@]}" uwsgi "${older[@]}" --plugin python3 --module neutron.wsgi.api:application \
        --http-socket "127.0.0.1:$2" --master --processes "$3" --lazy-apps \
        --py-sys-executable /usr/bin/python3 --enable-threads --need-app --die-on-term --worker-reload-mercy 5 \
        --buffer-size 65535 --add-header 'Connection: close' --disable-logging "${@:4}"
    ready "$1" answers "$2"
}

# It has a host name of its own, because a starting worker deletes its host's older rows from the ring.
start_second_api() {
    printf '[DEFAULT]\nhost = second\n' >"$STATE/etc/second.conf"
    start_uwsgi api2 "$SECOND_API_PORT" 1 --env 'OS_NEUTRON_CONFIG_FILES=neutron.conf;ml2_conf.ini;second.conf'
}

cmd_up() {
    local api=1 second='' northd=1 maintenance='' periodic='' rpc='' workers=1 settings=()
    while (($#)); do
        case $1 in
        --maintenance) maintenance=1 ;;
        --periodic) periodic=1 ;;
        --rpc) rpc=1 ;;
        --second-api) second=1 ;;
        --no-api) api= ;;
        --no-northd) northd= ;;
        --workers) workers=${2:?--workers needs a number} && shift ;;
        --set)
            [[ ${2:-} =~ ^[A-Za-z0-9_]+\.[a-z0-9_]+= ]] || die "--set needs SECTION.KEY=VALUE"
            settings+=("$2") && shift
            ;;
        *) die "unknown switch $1" ;;
        esac
        shift
    done
    prepare
    configure "${settings[@]}"
    start_mariadb
    start_ovsdb nb "$NB_PORT"
    start_ovsdb sb "$SB_PORT"
    make_schema
    start stub python3 "$HERE/stub.py" "$STUB_PORT" "$STATE/log/requests.jsonl"
    ready stub listening "$STUB_PORT"
    if [[ $northd ]]; then
        start northd "${JAIL[@]}" ovn-northd --unixctl=/ref/run/northd.ctl
        ready northd "${JAIL[@]}" ovn-nbctl --timeout=5 get NB_Global . options:northd_internal_version
    fi
    if monolithic; then
        [[ $api || -z $maintenance ]] || die "this release has its maintenance worker inside the API server"
        maintenance=
        [[ -z $api ]] || start_monolith "$workers"
    elif [[ $api ]]; then
        start_uwsgi api "$API_PORT" "$workers"
    fi
    [[ -z $second ]] || start_second_api
    [[ -z $maintenance ]] || start_maintenance
    [[ -z $periodic ]] || start periodic "${JAIL[@]}" neutron-periodic-workers "${CONF[@]}"
    if [[ $rpc ]]; then
        printf '[DEFAULT]\nrpc_workers = 1\n' >"$STATE/etc/rpc.conf"
        start rpc "${JAIL[@]}" neutron-rpc-server "${CONF[@]}" --config-file /etc/neutron/rpc.conf
    fi
}

cmd_down() {
    local name
    (($#)) || set -- "${SERVICES[@]}"
    for name; do
        case $name in
        mariadb) stop mariadb 120 ;;
        maintenance | periodic | rpc) stop "$name" 3 ;;
        api | api2 | stub | northd | sb | nb) stop "$name" ;;
        *) die "unknown service $name" ;;
        esac
    done
}

cmd_reset() {
    cmd_down
    rm -rf --one-file-system "$STATE"
}

cmd_status() {
    local name
    for name in "${SERVICES[@]}"; do
        if running "$name"; then
            echo "$name running $(cut -d' ' -f1 "$STATE/run/$name.id")"
        else
            echo "$name stopped"
        fi
    done
}
