# shellcheck shell=bash
# MariaDB, and the two OVN databases.

sql() { mariadb --no-defaults -uroot -S "$STATE/run/mariadb.sock" "$@"; }
sql_dump() {
    mariadb-dump --no-defaults -uroot -S "$STATE/run/mariadb.sock" \
        --single-transaction --skip-comments neutron | sed '1{/sandbox mode/d}'
}

start_mariadb() {
    local fresh=
    if [[ ! -d $STATE/mariadb ]]; then
        fresh=1
        mariadb-install-db --no-defaults --datadir="$STATE/mariadb" --skip-test-db \
            --auth-root-authentication-method=socket >>"$STATE/log/mariadb.log" 2>&1
    fi
    # Durability is traded for speed: the data can always be made again.
    start mariadb mariadbd --no-defaults --user=root --datadir="$STATE/mariadb" \
        --socket="$STATE/run/mariadb.sock" --bind-address=127.0.0.1 --port="$SQL_PORT" \
        --skip-name-resolve --secure-file-priv="$STATE/tmp" --default-time-zone=+00:00 \
        --innodb-buffer-pool-size=512M --innodb-file-per-table=0 --innodb-doublewrite=0 \
        --innodb-flush-log-at-trx-commit=0 --debug-no-sync --max-allowed-packet=256M
    ready mariadb sql -e 'SELECT 1'
    [[ -z $fresh ]] || sql -e "
        CREATE DATABASE neutron CHARACTER SET utf8mb3 COLLATE utf8mb3_general_ci;
        CREATE USER neutron@'127.0.0.1' IDENTIFIED BY 'neutron';
        GRANT ALL ON neutron.* TO neutron@'127.0.0.1'"
}

migrate_sql() {
    "${JAIL[@]}" neutron-db-manage "${CONF[@]}" upgrade heads >>"$STATE/log/db-manage.log" 2>&1 ||
        die "neutron-db-manage failed; see $STATE/log/db-manage.log"
}

make_schema() {
    [[ -z $(sql neutron -Ne "SHOW TABLES LIKE 'alembic_version'") ]] || return 0
    # Migrating takes long, so each version of Neutron does it once.
    local cache=${XDG_CACHE_HOME:-$HOME/.cache}/ovnkeeper/schema-$VERSION.sql
    mkdir -p "$(dirname "$cache")"
    if [[ -s $cache ]]; then
        sql neutron <"$cache"
    else
        migrate_sql
        sql_dump >"$cache.$$" && mv "$cache.$$" "$cache"
    fi
}

# start_ovsdb nb|sb PORT
start_ovsdb() {
    ! running "$1" || return 0
    [[ -e $STATE/ovn/$1.db ]] ||
        "${JAIL[@]}" ovsdb-tool create "/ref/ovn/$1.db" "/usr/share/ovn/ovn-$1.ovsschema"
    # No inactivity probe: a busy Python client misses the default 5 s one.
    printf '{"databases": {"%s": null}, "remotes": {"%s": null, "%s": {"inactivity-probe": 0}}}\n' \
        "/ref/ovn/$1.db" "punix:/ref/run/$1.sock" "ptcp:$2:127.0.0.1" >"$STATE/run/$1.json"
    local how=(--config-file="/ref/run/$1.json")
    if ! grep -qa -e --config-file "$ROOT/usr/sbin/ovsdb-server"; then
        # Before Open vSwitch 3.3 the probe can only be set in a database.
        rm -f "$STATE/run/$1-local.db"
        "${JAIL[@]}" ovsdb-tool create "/ref/run/$1-local.db" /usr/share/openvswitch/local-config.ovsschema
        "${JAIL[@]}" ovsdb-tool transact "/ref/run/$1-local.db" '["Local_Config",
            {"op": "insert", "table": "Connection", "uuid-name": "c",
             "row": {"target": "ptcp:'"$2"':127.0.0.1", "inactivity_probe": 0}},
            {"op": "insert", "table": "Config", "row": {"connections": ["named-uuid", "c"]}}]' >/dev/null
        how=("/ref/ovn/$1.db" "/ref/run/$1-local.db" --remote="punix:/ref/run/$1.sock"
            "--remote=db:Local_Config,Config,connections")
    fi
    start "$1" "${JAIL[@]}" ovsdb-server "${how[@]}" --unixctl="/ref/run/$1.ctl"
    ready "$1" listening "$2"
}
