// Holds `ovnkeeper trace` against `ovn-trace`, which must be of the same version as the northd that made the flows.
import { output, wire, type OvsdbAccess, type Sandbox } from '@ovnkeeper/testing';
import { PHYSICAL_MAC, type RandomPacket, type RandomPackets } from './random-packets.js';

interface Traced {
  intent: string;
  hops: { name: string; message: string; packet: { source: string } }[];
  findings: { code: string; message: string }[];
}

export interface Tracers {
  ours(request: RandomPacket['request']): Promise<Traced>;
  /** From `startOvnTrace`. */
  ovnTrace(microflow: string): Promise<string>;
}

const AT_ONCE = 4;

/** Without `--ct new` for each pass through conntrack, it takes the connection as established. */
export const NEW_CONNECTION = Array.from({ length: 24 }, () => '--ct=new');

/**
 * Runs `ovn-trace` as a daemon, which reads the flows once and sees no later change. It takes `--ct` only at its start,
 * and each packet uses some up, so it must know how many will come. `run` must make it listen on `socket`.
 */
export async function startOvnTrace(
  sandbox: Sandbox,
  { run, socket, packets }: { run: (args: string[]) => Promise<unknown>; socket: string; packets: number },
): Promise<Tracers['ovnTrace']> {
  await run([
    '--detach',
    '--no-friendly-names',
    ...Array.from({ length: packets }, () => NEW_CONNECTION).flat(),
  ]);
  const ask = (...args: string[]): Promise<string> => output('ovs-appctl', ['-t', socket, '--', ...args]);
  sandbox.defer(() => ask('exit'));
  return async (microflow) => {
    const text = await ask('trace', '--minimal', microflow);
    if (text.includes('use --ct')) throw new Error('ovn-trace has used up its --ct');
    return text;
  };
}

/** Gives each router what ARP would teach it, since `ovn-trace` follows the request instead of the packet. */
export async function teachNeighbours(sb: OvsdbAccess, cloud: RandomPackets): Promise<void> {
  const bindings = await sb.rows('Port_Binding');
  // northd ages bindings out.
  const timestamp = Date.now() + 86_400_000;
  const rows = new Map<string, object>();
  for (const { portId, network } of cloud.stations.filter(({ row }) => row.type === 'router')) {
    const logical_port = `lrp-${portId}`;
    const binding = bindings.find((each) => each.logical_port === logical_port);
    // A disabled router has none.
    if (!binding) continue;
    const datapath = wire.uuid(binding.datapath);
    const teach = (ip: string, mac: string): unknown =>
      rows.set(`${portId} ${ip}`, { logical_port, datapath, ip, mac, timestamp });
    const neighbours = cloud.stations.filter((station) => station.network === network);
    if (cloud.rows('Logical_Switch_Port', network.ports).some(({ type }) => type === 'localnet'))
      for (const { nexthop } of cloud.rows('Logical_Router_Static_Route')) teach(nexthop, PHYSICAL_MAC);
    for (const station of neighbours) teach(station.address, (cloud.actual(station) ?? station).mac);
    for (const router of cloud.rows('Logical_Router')) {
      const names = cloud.rows('Logical_Router_Port', router.ports).map(({ name }) => name);
      const mac = neighbours.find((each) => names.includes(`lrp-${each.portId}`))?.mac;
      if (!mac) continue;
      for (const nat of cloud.rows('NAT', router.nat)) teach(nat.external_ip, nat.external_mac ?? mac);
      for (const { vips } of cloud.rows('Load_Balancer', router.load_balancer))
        for (const front of Object.keys(vips)) teach(front.replace(/:.*/, ''), mac);
    }
  }
  await sb.transact(
    { op: 'delete', table: 'MAC_Binding', where: [] },
    ...[...rows.values()].map((row) => ({ op: 'insert', table: 'MAC_Binding', row })),
  );
}

/**
 * The two agree on a packet if both deliver it, from the same source address, or neither does. Where `trace` finds drift
 * or another owner's rows, it claims nothing: that goes into `doubts`, and up to `count` further packets are drawn instead.
 */
export async function compareTraces(
  packets: RandomPackets,
  count: number,
  tracers: Tracers,
): Promise<{ delivered: number; disagreements: object[]; doubts: string[] }> {
  const doubts: string[] = [];
  const disagreements: object[] = [];
  let delivered = 0;
  const compare = async (packet: RandomPacket): Promise<void> => {
    const [ours, text] = await Promise.all([
      tracers.ours(packet.request),
      tracers.ovnTrace(packet.microflow),
    ]);
    const theirs = outcomeOf(text, packet);
    const isDelivered = ours.intent === 'delivered';
    const source = ours.hops.at(-1)?.packet.source;
    const doubt = ours.findings.find(({ code }) => ['drift', 'foreign-rows', 'unreadable'].includes(code));
    if (doubt) {
      if (doubts.push(doubt.message) > count) throw new Error(`too many doubts: ${doubt.message}`);
      return void waiting.push(packets.next());
    }
    delivered += Number(theirs.isDelivered);
    const hasOtherSource = isDelivered && theirs.source !== undefined && theirs.source !== source;
    if (isDelivered !== theirs.isDelivered || hasOtherSource)
      disagreements.push({
        ...packet.request,
        ours: [ours.intent, ...ours.hops.map(({ name, message }) => `${name}: ${message}`)],
        theirs: text.replace(/^#.*|(reg\d|LOG:).*/gm, '').replace(/\s+/g, ' '),
      });
  };
  const waiting = Array.from({ length: count }, () => packets.next());
  const work = async (): Promise<void> => {
    for (let packet = waiting.shift(); packet; packet = waiting.shift()) await compare(packet);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return { delivered, disagreements, doubts };
}

function outcomeOf(
  text: string,
  { receivers, microflow }: RandomPacket,
): { isDelivered: boolean; source?: string | undefined } {
  // What follows these is another packet: an ARP request, a reset or an ICMP error.
  const [own = ''] = text
    .replace(/^#.*|LOG:.*/gm, '')
    .split(/\b(?:arp|nd_ns|tcp_reset|sctp_abort|reject|icmp[46](?:_error)?) \{/);
  const isAnswered = /icmp4\.type = 0;|icmp6\.type = 129;/.test(own);
  if (receivers.length === 0 || isAnswered) return { isDelivered: receivers.length === 0 && isAnswered };
  const outputs = [...own.matchAll(/output\("([^"]+)"\)/g)].map(([, port]) => port ?? '');
  const sources = [...`${microflow} ${own}`.matchAll(/ip[46]\.src ?==? ?([\da-f.:]+)/g)];
  return { isDelivered: outputs.some((port) => receivers.includes(port)), source: sources.at(-1)?.[1] };
}
