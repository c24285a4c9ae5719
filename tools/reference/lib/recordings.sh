# shellcheck shell=bash
# The verbs that settle, save, restore and upgrade a cloud.

cmd_settle() {
    running nb || die "not up"
    stop maintenance 3
    find_major
    local worker=maintenance age=41 checked='task check_for_inconsistencies finished'
    local synced='OVN-Southbound DB sync process completed'
    # The revision check skips what is under 60 s old, and in 2026.2 first runs 20 s after the start.
    ((MAJOR >= 29)) || age=61
    ((MAJOR >= 27)) || checked='No inconsistencies found\|Maintenance task: Synchronization '
    ((MAJOR >= 24)) || synced='Sync hostname and physical networks finished'
    aged() { [[ -z $(sql neutron -Ne "SELECT 1 FROM standardattributes
        WHERE created_at > NOW() - INTERVAL $age SECOND LIMIT 1") ]]; }
    wait_for 120 "the newest resource to age" aged
    if monolithic; then worker=api && stop api; fi
    local log=$STATE/log/$worker.log
    : >"$log"
    if monolithic; then start_monolith 1 --debug; else start_maintenance --debug; fi
    ready $worker grep -q "$checked" "$log"
    ready $worker grep -q "$synced\|, in do_sync$" "$log"
    # The one-shot tasks are done once none has ended for a while. One that
    # fails is tried again every 5 s for ever, so failures are reported, not awaited.
    local before=-1 now
    while now=$(grep -c 'NeverAgain\|ovn_db_sync' "$log" || true) && ((now != before)); do
        before=$now
        sleep 7
    done
    stop maintenance 3
    grep -o "ovn_db_sync.py.*, in do_sync$\|maintenance task [a-z_]* failed\|Failed to call [a-z]* '[^']*'" "$log" | sort -u >&2 || true
}

cmd_dump() {
    local out=${1:?dump needs a directory} db
    for db in mariadb nb sb; do running $db || die "$db is not up"; done
    mkdir -p "$out"
    sql_dump | gzip -9n >"$out/neutron.sql.gz"
    local -A names=([nb]=OVN_Northbound [sb]=OVN_Southbound)
    for db in nb sb; do
        "${JAIL[@]}" ovsdb-client backup "unix:/ref/run/$db.sock" "${names[$db]}" | gzip -9n >"$out/$db.db.gz"
    done
    cp "$STATE/etc/neutron.conf" "$STATE/etc/ml2_conf.ini" "$out/"
}

cmd_load() {
    local from=${1:?load needs a directory} file
    for file in neutron.sql.gz nb.db.gz sb.db.gz neutron.conf ml2_conf.ini; do
        [[ -r $from/$file ]] || die "$from/$file is missing"
    done
    cmd_reset
    prepare
    install -m 644 "$from/neutron.conf" "$from/ml2_conf.ini" "$STATE/etc/"
    gzip -dc "$from/nb.db.gz" >"$STATE/ovn/nb.db"
    gzip -dc "$from/sb.db.gz" >"$STATE/ovn/sb.db"
    start_mariadb
    gzip -dc "$from/neutron.sql.gz" | sql neutron
}

cmd_upgrade() {
    local part db
    (($#)) || set -- sql ovn
    prepare
    for part; do
        case $part in
        sql)
            configure
            start_mariadb
            migrate_sql
            ;;
        ovn)
            for db in nb sb; do
                ! running $db || die "stop $db first"
                "${JAIL[@]}" ovsdb-tool convert "/ref/ovn/$db.db" "/usr/share/ovn/ovn-$db.ovsschema"
            done
            ;;
        *) die "upgrade takes sql and ovn" ;;
        esac
    done
}
