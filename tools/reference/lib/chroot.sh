# shellcheck shell=bash
# Making the Debian chroot, and running commands in it.

PACKAGES=python3-neutron,python3-pymysql,ovn-central,ovn-host,openvswitch-switch
PACKAGES+=,haproxy,iproute2,iptables,procps,sudo,curl,uwsgi-core,uwsgi-plugin-python3
PACKAGES+=,python3-openstacksdk,python3-openstackclient,mariadb-client,mount,netbase
STACK_PACKAGES=(python3-nova python3-placement tempest neutron-tempest-plugin python3-ddt)
declare -A EXPECTED=([sid]=29 [forky]=28 [trixie]=26 [bookworm]=21) # Neutron's major version

# Prefix that runs a command in the chroot. Its mounts live in a private mount
# namespace, and every step execs, so the command keeps the first process id.
# shellcheck disable=SC2016
JAIL=(unshare --mount --propagation private sh -ec '
    root=$1 state=$2; shift 2
    mount --rbind /dev "$root/dev"
    mount --rbind /proc "$root/proc"
    mount --bind "$state" "$root/ref"
    mount --bind "$state/etc" "$root/etc/neutron"
    mount --bind "$state/tmp" "$root/tmp"
    exec chroot "$root" "$@"' jail "$ROOT" "$STATE"
    /usr/bin/env -i HOME=/root LANG=C.UTF-8 TZ=UTC "TERM=${TERM:-dumb}"
    PATH=/usr/local/bin:/usr/sbin:/usr/bin PYTHONWARNINGS=ignore
    "OVN_NB_DB=$NB" "OVN_SB_DB=$SB" OVN_RUNDIR=/ref/run OVS_RUNDIR=/ref/run
    OS_AUTH_TYPE=none "OS_ENDPOINT=$API"
    'OS_NEUTRON_CONFIG_FILES=neutron.conf;ml2_conf.ini')

# Sets VERSION and MAJOR to those of the chroot's Neutron.
find_major() {
    local found=("$ROOT"/usr/lib/python3/dist-packages/neutron-[0-9]*-info)
    [[ -e $ROOT/.built ]] || die "no chroot in $ROOT: run build first"
    VERSION=${found[0]##*/neutron-}
    VERSION=${VERSION%.*-info}
    MAJOR=${VERSION%%.*}
}

# Up to 2024.2 one neutron-server holds the API workers and the maintenance worker.
monolithic() { ((MAJOR <= 25)); }

prepare() {
    find_major
    mkdir -p "$STATE"/{etc,run,log,ovn,tmp,lib}
}

# A copy of sid's chroot with Nova, Placement and Tempest, which the other tests and the benchmarks do without.
build_stack() {
    NEUTRON_REF_SUITE=sid NEUTRON_REF_DIR='' NEUTRON_REF_ROOT='' "$HERE/neutron-reference" build
    echo "Adding Nova, Placement and Tempest to a copy of it in $ROOT. It takes some minutes."
    rm -rf --one-file-system "$ROOT"
    mkdir -p "$ROOT" "$STATE/etc"
    install -d -m 1777 "$STATE/tmp" # apt downloads as a user of its own
    tar -C "$HOME_OF_SID/root" --exclude=./.built -c . | tar -C "$ROOT" -xp
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$ROOT/usr/sbin/policy-rc.d"
    "${JAIL[@]}" apt-get update -qq
    "${JAIL[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${STACK_PACKAGES[@]}" >/dev/null
    # Only its api-paste.ini is wanted: installed, it would set Nova up as a service.
    "${JAIL[@]}" sh -ec 'cd /tmp; apt-get download -qq nova-common; dpkg-deb -x nova-common_*.deb nova
        cp -r nova/usr/share/nova-common /usr/share/; apt-get clean'
    rm -rf --one-file-system "$STATE" # the packages wrote a neutron.conf of their own
    touch "$ROOT/.built"
}

cmd_build() {
    local mirror
    [[ ! -e $ROOT/.built ]] || return 0
    [[ $SUITE != stack ]] || { build_stack; return; }
    command -v mmdebstrap >/dev/null || die "install Debian's mmdebstrap"
    echo "Building a chroot of Debian $SUITE in $ROOT. It takes some minutes."
    if [[ ! -d $ROOT/usr/lib/python3/dist-packages/neutron ]]; then
        # shellcheck disable=SC2016
        mirror=${NEUTRON_REF_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' |
            grep -E '/debian/?$' | sed -n 1p || true)}
        [[ $mirror ]] || die "no Debian mirror in the apt configuration: set NEUTRON_REF_MIRROR"
        local options=(--aptopt='Apt::Install-Recommends "false"') line
        while read -r line; do # the chroot's apt checks dates as the host's does
            options+=(--aptopt="${line%;}")
        done < <(apt-config dump | grep -E '^Acquire::Check-(Valid-Until|Date) ' || true)
        local sources=("$mirror")
        if [[ $SUITE == forky ]]; then # it has no OVN: take that from sid
            options+=(--aptopt='APT::Default-Release "forky"')
            sources+=("deb $mirror sid main")
        fi
        mkdir -p "$(dirname "$ROOT")"
        mmdebstrap --mode=root --variant=apt "${options[@]}" --include="$PACKAGES" "$SUITE" "$ROOT" "${sources[@]}"
    fi
    mkdir -p "$ROOT/ref" "$ROOT/etc/neutron"
    # python3-neutron carries the entry points but not the commands.
    chroot "$ROOT" python3 - "${EXPECTED[$SUITE]:-29}" <<'END'
import importlib.metadata, pathlib, sys
dist = importlib.metadata.distribution('neutron')
for point in dist.entry_points.select(group='console_scripts'):
    path = pathlib.Path('/usr/local/bin', point.name)
    path.write_text(f'#!/usr/bin/python3\nimport sys\nfrom {point.module} import {point.attr}\n'
                    f'if __name__ == "__main__":\n    sys.exit({point.attr}())\n')
    path.chmod(0o755)
print('neutron', dist.version)
if not dist.version.startswith(sys.argv[1] + '.'):
    print(f'WARNING: Neutron {sys.argv[1]}.x was expected in this suite')
END
    touch "$ROOT/.built"
}
