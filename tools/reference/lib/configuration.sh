# shellcheck shell=bash
# Neutron's config files.

# The seed configuration without what an older release lacks, and with what it must be told.
seed_older_release() {
    ((MAJOR < 29)) || return 0
    local main=(-e 's/,pvlan$//') ml2=(-e '')
    ((MAJOR >= 28)) || ml2+=(-e 's/^project_network_types/tenant_network_types/')
    ((MAJOR >= 27)) || main+=(-e '/^\[DEFAULT]/a vlan_transparent = True')
    ((MAJOR != 26)) || main+=(-e '/^\[DEFAULT]/a vlan_qinq = True')
    ((MAJOR >= 25)) || ml2+=(-e 's/,port_trusted//')
    sed "${main[@]}" "$HERE/etc/neutron.conf" >"$STATE/etc/neutron.conf"
    sed "${ml2[@]}" "$HERE/etc/ml2_conf.ini" >"$STATE/etc/ml2_conf.ini"
}

# Seeds the configuration when there is none, applies SECTION.KEY=VALUE
# arguments, and points every address at this instance.
configure() {
    local file
    [[ -e $STATE/etc/neutron.conf ]] || seed_older_release
    for file in neutron.conf ml2_conf.ini api-paste.ini policy.yaml; do
        [[ -e $STATE/etc/$file ]] || install -m 644 "$HERE/etc/$file" "$STATE/etc/"
    done
    python3 - "$STATE/etc" "$@" "database.connection=$SQL_URL" \
        "ovn.ovn_nb_connection=$NB" "ovn.ovn_sb_connection=$SB" \
        "nova.endpoint=$STUB/compute/v2.1" "placement.endpoint=$STUB/placement" <<'END'
import configparser, os, sys
os.chdir(sys.argv[1])
files = {name: configparser.RawConfigParser(default_section='') for name in ('neutron.conf', 'ml2_conf.ini')}
for name, parser in files.items():
    parser.read(name)
for setting in sys.argv[2:]:
    option, value = setting.split('=', 1)
    section, key = option.split('.', 1)
    ml2 = section.lower().startswith(('ml2', 'ovn', 'ovs', 'securitygroup', 'network_log'))
    files['ml2_conf.ini' if ml2 else 'neutron.conf'].read_dict({section: {key: value}})
for name, parser in files.items():
    with open(name, 'w') as out:
        parser.write(out)
END
}
