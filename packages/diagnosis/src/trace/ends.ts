// From what was typed to a packet, and to the ports at its ends.
import { findThings, lookUp, LookUpError, type Thing } from '@ovnkeeper/neutron';
import { covers } from '../covers.js';
import type { Intent } from './intent.js';
import { canonicalAddress, packetOf, parseTraffic, PROTOCOLS, versionOf, type Packet } from './packet.js';

export interface TraceRequest {
  /** A port or floating IP, as `lookUp` takes it, or an address outside the cloud. */
  from: string;
  to: string;
  /** `tcp/5432`, `udp/53`, `icmp`, `icmp/TYPE/CODE`, or another protocol's name or number. */
  traffic: string;
  /** By default that of an address that was given, and otherwise 4 if both ends have it. */
  ipVersion?: 4 | 6 | undefined;
  /** The address that the port sends from, if not its own. */
  sourceAddress?: string | undefined;
  /** Default 50000. */
  sourcePort?: number | undefined;
}

export interface Ends {
  /** Undefined for an address outside. */
  fromPortId: string | undefined;
  to: {
    /** What has the address in the cloud. Private addresses may belong to several. */
    things: readonly Thing[];
    /** Set if the packet is meant for this port, rather than for whoever has the address. */
    portId?: string | undefined;
  };
}

type Cloud = Parameters<typeof lookUp>[0];

const KINDS = ['port', 'floatingIp'] as const;
const NOT_ROUTED = [
  '0.0.0.0/8',
  '127.0.0.0/8',
  '169.254.0.0/16',
  '224.0.0.0/3',
  '::/127',
  'fe80::/10',
  'ff00::/8',
];

export async function resolve(
  cloud: Cloud,
  intent: Intent,
  request: TraceRequest,
): Promise<Ends & { packet: Packet }> {
  const traffic = parseTraffic(request.traffic, request.sourcePort);
  const from = await sourceOf(cloud, intent, request);
  const to = await targetOf(cloud, request.to, from.portId === undefined);
  const toSubnets = to.portId ? await intent.addressesOf(to.portId) : [];
  let targets = to.address ? [to.address] : toSubnets.map(({ address }) => address);

  // From outside, people who name an instance mean its floating IP.
  const wantsSix = request.ipVersion === 6 || traffic.protocol === PROTOCOLS.icmp6;
  const [outside = ''] = from.portId ? [] : from.addresses;
  if (
    outside &&
    versionOf(outside) === 4 &&
    to.portId &&
    !toSubnets.some(({ cidr }) => covers(cidr, outside))
  ) {
    const [floatingIp] = await intent.floatingIps('fixed_port_id', to.portId);
    if (floatingIp) {
      targets = [floatingIp.address];
      to.things = [{ kind: 'floatingIp', id: floatingIp.id, name: floatingIp.address, by: 'address' }];
    }
  }

  const versions = wantsSix ? [6] : request.ipVersion ? [request.ipVersion] : [4, 6];
  const pairs = versions.flatMap((version) => {
    const ofVersion = (addresses: string[]): string[] =>
      addresses.filter((each) => versionOf(each) === version);
    return ofVersion(from.addresses).flatMap((source) =>
      ofVersion(targets).map((target) => [source, target] as const),
    );
  });
  const [first] = pairs;
  if (!first) {
    const what = versions.length === 1 ? `IPv${versions[0]} addresses` : 'addresses of one IP version';
    throw new Error(
      `${JSON.stringify(request.from)} and ${JSON.stringify(request.to)} do not both have ${what}`,
    );
  }
  const isOnLink = ([source, target]: typeof first): boolean =>
    versionOf(source) === versionOf(first[0]) &&
    from.subnets.some((cidr) => covers(cidr, source) && covers(cidr, target));
  const [source, destination] = pairs.find(isOnLink) ?? first;
  if (source === destination)
    throw new Error(`${source} is both ends: such a packet never leaves its sender`);
  const odd = [source, destination].find((address) => NOT_ROUTED.some((prefix) => covers(prefix, address)));
  if (odd)
    throw new Error(`cannot trace ${odd}: link-local, loopback and multicast addresses are not followed`);
  return { fromPortId: from.portId, to, packet: packetOf(traffic, source, destination) };
}

async function sourceOf(
  cloud: Cloud,
  intent: Intent,
  { from, sourceAddress }: TraceRequest,
): Promise<{ portId?: string; addresses: string[]; subnets: string[] }> {
  const claimed = sourceAddress === undefined ? undefined : canonicalAddress(sourceAddress);
  if (sourceAddress !== undefined && !claimed)
    throw new Error(`${JSON.stringify(sourceAddress)} is not an IP address`);
  const typed = canonicalAddress(from.trim());
  const [thing, ...others] = await thingsAt(cloud, from);
  if (thing && others.length > 0) throw new LookUpError(from, [thing, ...others]);
  if (!thing) return { addresses: [claimed ?? typed ?? ''], subnets: [] };

  const [floatingIp] = thing.kind === 'floatingIp' ? await intent.floatingIps('id', thing.id) : [];
  const portId = floatingIp ? floatingIp.portId : thing.id;
  if (!portId)
    throw new Error(`floating IP ${thing.name} is associated with no port, so nothing sends from it`);
  if ((await intent.routerPorts('port_id', portId)).length > 0)
    throw new Error(
      `${JSON.stringify(from)} is a router's port: trace from an instance's port, or from outside`,
    );
  const fixed = await intent.addressesOf(portId);
  const chosen = claimed ?? floatingIp?.fixedAddress ?? addressIn(from, thing);
  return {
    portId,
    addresses: chosen ? [chosen] : fixed.map(({ address }) => address),
    subnets: fixed.map(({ cidr }) => cidr),
  };
}

async function targetOf(
  cloud: Cloud,
  text: string,
  fromOutside: boolean,
): Promise<Ends['to'] & { address?: string | undefined }> {
  const things = await thingsAt(cloud, text);
  if (fromOutside && things.length === 0) throw new Error('neither end is in the cloud');
  if (fromOutside && things.length > 1) throw new LookUpError(text, things);
  const [thing] = things;
  const address = canonicalAddress(text.trim());
  if (address || !thing) return { things, address };
  return thing.kind === 'port'
    ? { things, portId: thing.id, address: addressIn(text, thing) }
    : { things, address: thing.name };
}

/** An address may belong to nothing, or to several. Anything else must name one thing. */
async function thingsAt(cloud: Cloud, text: string): Promise<Thing[]> {
  if (!canonicalAddress(text.trim())) return [await lookUp(cloud, text, KINDS)];
  // A port may be named like an address that is not its own.
  return (await findThings(cloud, text, KINDS)).filter(({ by }) => by === 'address');
}

function addressIn(text: string, { by }: Thing): string | undefined {
  return by === 'address' ? canonicalAddress(text.trim().replace(/^port:/i, '')) : undefined;
}
