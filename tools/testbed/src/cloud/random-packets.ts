// Seeded packets for a recorded cloud, each as `ovnkeeper trace` and as `ovn-trace` take it.
// It reads NB and SQL by itself, so that it shares no mistake with what it tests.
import { createHash } from 'node:crypto';
import { BlockList } from 'node:net';
import type { MariaDb, OvsdbAccess } from '@ovnkeeper/testing';

export interface RandomPacket {
  request: { from: string; to: string; traffic: string; sourceAddress?: string };
  microflow: string;
  /** It is delivered if it comes out of one of these logical ports. */
  receivers: string[];
}

/** The columns that are read, of whichever table. */
type Row = Record<'_uuid' | 'name' | 'type' | 'direction' | 'match' | 'protocol', string> &
  Record<'ip_prefix' | 'nexthop' | 'external_ip' | 'logical_ip' | 'subnet_id' | 'destination', string> &
  Record<'ports' | 'acls' | 'nat' | 'load_balancer', string[]> &
  Record<'options' | 'external_ids' | 'vips', Record<string, string>> & { external_mac?: string };

/** An address in the cloud, with the switch that it is on. */
export interface Station {
  portId: string;
  mac: string;
  address: string;
  cidr: string;
  gateway: string | null;
  subnetId: string;
  row: Row;
  network: Row;
}

export const PHYSICAL_MAC = '02:00:00:00:00:01';
const OUTSIDE = { 4: '192.0.2.9', 6: '2001:db8:ffff::9' };
const versionOf = (address: string): 4 | 6 => (address.includes(':') ? 6 : 4);

function covers(prefix: string, address: string): boolean {
  const [network = '', length] = prefix.split('/');
  if (versionOf(network) !== versionOf(address)) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(length), `ipv${versionOf(address)}`);
  return list.check(address, `ipv${versionOf(address)}`);
}

export class RandomPackets {
  readonly nb: Record<string, Row[]>;
  readonly stations: Station[];
  readonly #hostRoutes: Row[];
  readonly #seed: string;
  #throws = 0;

  static async of(
    cloud: { nb: OvsdbAccess; sql: Pick<MariaDb, 'query'> },
    seed: string,
  ): Promise<RandomPackets> {
    const addresses = await cloud.sql.query<Station>(
      `SELECT p.id portId, mac_address mac, ip_address address, cidr, gateway_ip gateway, s.id subnetId
       FROM ports p JOIN ipallocations a ON a.port_id = p.id JOIN subnets s ON s.id = subnet_id ORDER BY p.id, ip_address`,
    );
    const hostRoutes = await cloud.sql.query<Row>('SELECT * FROM subnetroutes');
    return new RandomPackets((await cloud.nb.dump()) as Record<string, Row[]>, addresses, hostRoutes, seed);
  }

  private constructor(nb: Record<string, Row[]>, addresses: Station[], hostRoutes: Row[], seed: string) {
    [this.nb, this.#hostRoutes, this.#seed] = [nb, hostRoutes, seed];
    this.stations = addresses.flatMap((station) => {
      const row = this.rows('Logical_Switch_Port').find(({ name }) => name === station.portId);
      const network = this.rows('Logical_Switch').find(({ ports }) => ports.includes(row?._uuid ?? ''));
      // VPNaaS's transit networks are link-local, which trace refuses.
      return row && network && !covers('169.254.0.0/16', station.address) ? { ...station, row, network } : [];
    });
  }

  rows(table: string, uuids?: readonly string[]): Row[] {
    return (this.nb[table] ?? []).filter(({ _uuid }) => uuids?.includes(_uuid) ?? true);
  }

  next(): RandomPacket {
    for (;;) {
      const packet = this.#chance(25) ? this.#fromOutside() : this.#fromInstance();
      if (packet) return packet;
    }
  }

  #below(limit: number): number {
    return createHash('sha256').update(`${this.#seed}/${this.#throws++}`).digest().readUInt32BE() % limit;
  }

  #chance(percent: number): boolean {
    return this.#below(100) < percent;
  }

  #pick<Item>(items: readonly Item[]): Item | undefined {
    return items[this.#below(items.length || 1)];
  }

  #instances(): Station[] {
    return this.stations.filter(({ row }) => row.type === '');
  }

  #localnets(network?: Row): string[] {
    const ports = this.rows('Logical_Switch_Port', network?.ports);
    return ports.filter(({ type }) => type === 'localnet').map(({ name }) => name);
  }

  #routerPorts(router: Row): Station[] {
    const names = this.rows('Logical_Router_Port', router.ports).map(({ name }) => name);
    return this.stations.filter(({ portId }) => names.includes(`lrp-${portId}`));
  }

  /** A floating IP or a forwarded port of one. */
  #floating(): (Target & { gateway: Station; mac: string }) | undefined {
    const all = this.rows('Logical_Router').flatMap((router) => {
      const ports = this.#routerPorts(router);
      const nats = this.rows('NAT', router.nat).filter(({ type }) => type === 'dnat_and_snat');
      const vips = this.rows('Load_Balancer', router.load_balancer).flatMap(({ vips: pairs, protocol }) =>
        Object.entries<string>(pairs).map(([front, back]) => [
          ...front.split(':'),
          back.split(':')[0],
          protocol,
        ]),
      );
      return [
        ...nats.map((nat) => ({
          address: nat.external_ip,
          inside: nat.logical_ip,
          mac: nat.external_mac,
          traffic: undefined,
        })),
        ...vips.map(([address = '', port, inside, protocol]) => ({
          address,
          inside,
          mac: undefined,
          traffic: `${protocol}/${port}`,
        })),
      ].flatMap(({ address, inside, mac, traffic }) => {
        const gateway = ports.find(({ cidr }) => covers(cidr, address));
        const station = this.stations.find(
          (each) => each.address === inside && ports.some(({ network }) => network === each.network),
        );
        return gateway && station ? { address, station, traffic, gateway, mac: mac ?? gateway.mac } : [];
      });
    });
    return this.#pick(all);
  }

  #fromOutside(): RandomPacket | undefined {
    const floating = this.#chance(70) ? this.#floating() : undefined;
    const station = floating?.station ?? this.#pick(this.#instances());
    if (!station) return undefined;
    const target = floating ?? { address: station.address, station };
    // Without a floating IP: IPv6 through the router, or straight onto a provider network.
    const router = this.rows('Logical_Router').find((each) =>
      this.#routerPorts(each).some(
        ({ address, network }) => address === station.gateway && network === station.network,
      ),
    );
    const isGateway = ({ address, row }: Station): boolean =>
      versionOf(address) === 6 && row.external_ids['neutron:device_owner'] === 'network:router_gateway';
    const routed =
      router && versionOf(station.address) === 6 ? this.#routerPorts(router).find(isGateway) : undefined;
    const entry = floating?.gateway ?? (router ? routed : station);
    const [inport] = entry ? this.#localnets(entry.network) : [];
    const isAmbiguous =
      !floating && this.stations.filter(({ address }) => address === target.address).length > 1;
    if (!entry || !inport || isAmbiguous) return undefined;
    const source = OUTSIDE[versionOf(target.address)];
    const frame = { inport, from: PHYSICAL_MAC, to: floating?.mac ?? entry.mac };
    return this.#packet({ from: source }, frame, source, target);
  }

  #fromInstance(): RandomPacket | undefined {
    const sender = this.#pick(this.#instances());
    const target = sender && this.#targetFor(sender);
    if (!sender || !target || target.address === sender.address) return undefined;
    if (versionOf(target.address) !== versionOf(sender.address)) return undefined;
    const own = this.stations.filter(({ portId }) => portId === sender.portId);
    const route = this.#hostRoutes.find(
      (each) => each.subnet_id === sender.subnetId && covers(each.destination, target.address),
    );
    const isOnLink = own.some(({ cidr }) => covers(cidr, target.address));
    const nextHop = isOnLink ? target.address : (route?.nexthop ?? sender.gateway);
    if (!nextHop) return undefined;
    const neighbour = this.stations.find(
      ({ address, network }) => address === nextHop && network === sender.network,
    );
    const frame = {
      inport: sender.portId,
      from: sender.mac,
      to: this.actual(neighbour)?.mac ?? PHYSICAL_MAC,
    };
    const source = this.#chance(4) ? sender.address.replace(/[\da-f]+$/, '199') : sender.address;
    return this.#packet({ from: sender.portId, sourceAddress: source }, frame, source, target);
  }

  /** The recordings give each virtual port that is up to its first parent. */
  actual(station: Station | undefined): Station | undefined {
    const [parent] = station?.row.options['virtual-parents']?.split(',') ?? [];
    return parent ? this.stations.find(({ portId }) => portId === parent) : station;
  }

  #targetFor(sender: Station): Target | undefined {
    const kind = this.#below(100);
    if (kind < 20) return { address: OUTSIDE[versionOf(sender.address)] };
    if (kind < 38) return this.#floating();
    if (kind < 42) {
      const prefixes = this.rows('Logical_Router_Static_Route')
        .map(({ ip_prefix }) => ip_prefix)
        .filter((each) => !each.endsWith('/0'));
      const prefix = this.#pick(prefixes);
      return prefix ? { address: prefix.replace(/0?\/.*/, '9') } : undefined;
    }
    const routers = this.rows('Logical_Router').map((router) =>
      this.#routerPorts(router).map(({ network }) => network),
    );
    const near = [sender.network, ...routers.filter((networks) => networks.includes(sender.network)).flat()];
    const isNear = this.#chance(92);
    const station = this.#pick(
      this.stations.filter(
        ({ row, network, portId }) =>
          row.type !== 'localport' && portId !== sender.portId && (!isNear || near.includes(network)),
      ),
    );
    // Whoever has the address in the sender's reach gets it.
    const meant =
      this.stations.find(({ address, network }) => address === station?.address && near.includes(network)) ??
      station;
    return meant && { address: meant.address, station: meant };
  }

  /** Mostly what a rule of the receiver's lets in, or just misses. */
  #traffic({ station, traffic }: Target): string {
    if (traffic && this.#chance(85)) return traffic;
    if (station?.row.type === 'router' && this.#chance(70)) return 'icmp';
    const groups = this.rows('Port_Group').filter(({ ports }) =>
      ports.includes(this.actual(station)?.row._uuid ?? ''),
    );
    const fitting = groups
      .flatMap(({ acls }) => this.rows('ACL', acls))
      .filter(({ direction }) => direction === 'to-lport')
      .flatMap(({ match }) => [
        ...[...match.matchAll(/(tcp|udp|sctp)\.dst .= (\d+)/g)].map(
          ([, protocol, port]) =>
            `${protocol}/${Math.min(65_535, Math.max(0, Number(port) + (this.#chance(15) ? this.#below(3) - 1 : 0)))}`,
        ),
        ...[...match.matchAll(/icmp\d\.type == (\d+)(?:.*code == (\d+))?/g)].map(
          ([, type, code = 0]) => `icmp/${type}/${code}`,
        ),
        ...[...match.matchAll(/ip\.proto == (\d+)/g)].map(([, number = '']) => number),
      ]);
    const any = [
      'icmp',
      'icmp/3/4',
      'tcp/22',
      'tcp/443',
      'udp/5000',
      'sctp/3868',
      '47',
      `tcp/${this.#below(65_536)}`,
    ];
    return (this.#chance(80) ? this.#pick(fitting) : undefined) ?? this.#pick(any) ?? '';
  }

  #packet(
    ends: { from: string; sourceAddress?: string },
    frame: { inport: string; from: string; to: string },
    source: string,
    target: Target,
  ): RandomPacket {
    const traffic = this.#traffic(target);
    const [protocol = '', first, second = 0] = traffic.split('/');
    const [version, station] = [versionOf(source), this.actual(target.station)];
    const icmp = `icmp${version}.type == ${first ?? (version === 4 ? 8 : 128)} && icmp${version}.code == ${second}`;
    const ports = first
      ? `${protocol}.src == 50000 && ${protocol}.dst == ${first}`
      : `ip.proto == ${protocol}`;
    const type = station?.row.type;
    return {
      request: { ...ends, to: target.address, traffic },
      microflow: [
        `inport == "${frame.inport}" && eth.src == ${frame.from} && eth.dst == ${frame.to} && ip.ttl == 64`,
        `ip${version}.src == ${source} && ip${version}.dst == ${target.address}`,
        protocol === 'icmp' ? icmp : ports,
      ].join(' && '),
      // A router's answer goes back to the sender, and an external port is on the physical network.
      receivers: !station
        ? this.#localnets()
        : type === 'router'
          ? []
          : type === 'external'
            ? [station.portId, ...this.#localnets(station.network)]
            : [station.portId],
    };
  }
}

interface Target {
  address: string;
  /** Undefined outside the cloud. */
  station?: Station;
  traffic?: string | undefined;
}
