// A packet at one port: port security, then the ACLs of security groups, private VLANs and firewalls.
import {
  describeRule,
  parsePrefix,
  PVLAN_DROP_GROUP,
  rangeOf,
  splitUnitKey,
  unitKey,
} from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import { covers } from '../covers.js';
import { label } from '../words.js';
import type { Intent, Port, Unit, Wanted } from './intent.js';
import { holds, parseMatch, type Expression, type MatchContext } from './match.js';
import { PROTOCOLS, replyTo, versionOf, type Packet } from './packet.js';
import type { End, Filtering, Path } from './path.js';

type Acl = Wanted<nb.ACL>;
type Direction = Filtering['direction'];

export const allows = (acl: Acl | undefined): boolean => acl?.row.action?.startsWith('allow') ?? true;

export function ruleIdOf({ row }: Acl): string | undefined {
  return Object.entries(row.external_ids ?? {}).find(([key]) => key.endsWith('_rule_id'))?.[1];
}

/** The matching ACL of the highest priority. OVN leaves a tie undefined, so there a drop counts. */
export async function decide(
  acls: readonly Acl[],
  direction: Direction,
  context: MatchContext,
): Promise<Acl | undefined> {
  const ranked = acls
    .filter(({ row }) => row.direction === direction)
    .sort((a, b) => (b.row.priority ?? 0) - (a.row.priority ?? 0) || Number(allows(a)) - Number(allows(b)));
  for (const acl of ranked) if (await holds(parseMatch(acl.row.match ?? ''), context)) return acl;
  return undefined;
}

/** `sender` is the port by which the packet entered the switch, if it has one. */
export async function filterAt(
  port: Port,
  direction: Direction,
  sender: Port | undefined,
  { intent, path }: { intent: Intent; path: Path },
): Promise<End | undefined> {
  const isOut = direction === 'from-lport';
  const own = isOut ? path.packet.source : path.packet.destination;
  const { enabled, port_security: entries = [], type } = port.switchPort?.row ?? {};
  if (enabled === false) {
    const advice = `openstack port set --enable ${port.id}`;
    return path.drop(port, { code: 'port-disabled', message: 'its admin state is down', advice });
  }
  if (!passesPortSecurity(entries, own)) {
    return path.drop(port, {
      code: 'port-security',
      message: `port security: ${own} is neither its address nor an allowed address pair`,
      advice: `If it should be: openstack port set --allowed-address ip-address=${own} ${port.id}`,
    });
  }

  const units = await intent.filtersOf(port);
  const acls = units.flatMap((unit) => unit.rows<nb.ACL>('ACL'));
  const contextOf = (packet: Packet, inport: Port | undefined, outport: Port | undefined): MatchContext => ({
    packet,
    inport: inport?.groups ?? new Set(),
    outport: outport?.groups ?? new Set(),
    isInSet: async (name, address) => (await intent.inSet(name, address)).isMember,
  });
  const context = contextOf(path.packet, sender, isOut ? undefined : port);
  const decisive = await decide(acls, direction, {
    ...context,
    async isInSet(name, address) {
      const { isMember, rows } = await intent.inSet(name, address);
      for (const row of rows) path.used.add(row);
      return isMember;
    },
  });
  const filtering = { port, direction, context, acls, decisive };
  path.filterings.push(filtering);

  const way = isOut ? 'out' : 'in';
  const owner = units.find(({ key }) => key === decisive?.unit);
  if (!decisive || !owner) {
    if (type !== 'router') path.hop(port, `${own} let ${way}: nothing filters this port`);
    return undefined;
  }
  if (!allows(decisive)) return refuse(filtering, decisive, owner, units, { intent, path });
  path.hop(port, `${own} allowed ${way} by ${await sourceOf(decisive, owner, intent)}`, ruleIdOf(decisive));

  const reply = decisive.row.action === 'allow-stateless' && replyTo(path.packet);
  const [back, ends] = isOut
    ? (['to-lport', [undefined, port]] as const)
    : (['from-lport', [port, undefined]] as const);
  // A private VLAN decides by the other port, which is not known yet on the way out.
  if (!reply || owner.key.startsWith('pvlan:')) return undefined;
  if (!allows(await decide(acls, back, contextOf(reply, ends[0], ends[1])))) {
    path.findings.push({
      code: 'reply-dropped',
      severity: 'warning',
      resource: port.key,
      message: `${nameOf(owner)} is stateless, and no rule of ${port.label} allows the reply`,
      advice: `Add an ${isOut ? 'ingress' : 'egress'} rule for replies.`,
    });
  }
  return undefined;
}

/** An entry is a MAC and its addresses. With no addresses it allows all, and with host bits a prefix is one address. */
function passesPortSecurity(entries: readonly string[], address: string): boolean {
  const allowsAddress = (entry: string): boolean => {
    const [mac, ...allowed] = entry.split(' ');
    const isIn = (each: string): boolean =>
      covers(hasHostBits(each) ? each.replace(/\/.*/, '') : each, address);
    return mac !== 'VRRPv3' && (allowed.length === 0 || allowed.some(isIn));
  };
  return entries.length === 0 || entries.some(allowsAddress);
}

function hasHostBits(text: string): boolean {
  const prefix = parsePrefix(text);
  return prefix.value !== rangeOf(prefix)[0];
}

async function refuse(
  { port, direction, context, acls }: Filtering,
  decisive: Acl,
  owner: Unit,
  units: readonly Unit[],
  { intent, path }: { intent: Intent; path: Path },
): Promise<End> {
  if (decisive.parent?.key === PVLAN_DROP_GROUP) {
    return path.drop(port, {
      code: 'private-vlan',
      message: 'on this private VLAN it hears only promiscuous ports and its own community',
      advice: 'Put both ports in one community, or make one promiscuous.',
    });
  }
  const groups = units.filter(({ key }) => key.startsWith('securityGroup:'));
  if (owner.key !== 'global' && !groups.includes(owner)) {
    const message = `refused by ${await sourceOf(decisive, owner, intent)}`;
    const advice = 'Allow it by a rule that comes earlier in the policy.';
    return path.drop(port, { code: 'firewall-denies', message, advice }, ruleIdOf(decisive));
  }

  const kind = direction === 'to-lport' ? 'ingress' : 'egress';
  const code = `no-${kind}-rule`;
  if (groups.length === 0) {
    const advice = `openstack port set --security-group GROUP ${port.id}`;
    return path.drop(port, { code, message: 'it has port security and no security group', advice });
  }
  const rules = acls.filter(
    (acl) => acl.row.direction === direction && groups.some(({ key }) => key === acl.unit),
  );
  const nearest = await nearestOf(rules.filter(allows), context);
  const names = `${groups.length === 1 ? 'group' : 'groups'} ${groups.map((group) => group.label).join(', ')}`;
  const group = groups.find(({ key }) => key === nearest?.unit) ?? groups[0];
  const hint = nearest ? `; nearest: ${await ruleText(nearest, intent)}` : '';
  return path.drop(port, {
    code,
    message: `no ${kind} rule of ${names} matches${hint}`,
    advice: `If it should pass, add an ${kind} rule: ${ruleCommand(kind, context.packet, group?.id)}`,
    nearestRule: nearest && ruleIdOf(nearest),
  });
}

function ruleCommand(kind: 'ingress' | 'egress', packet: Packet, groupId = ''): string {
  const { source, destination, protocol, destinationPort } = packet;
  const name = Object.entries(PROTOCOLS).find(([, number]) => number === protocol)?.[0];
  return [
    `openstack security group rule create --${kind}`,
    versionOf(source) === 6 ? '--ethertype IPv6' : [],
    `--protocol ${name?.replace('icmp4', 'icmp').replace('icmp6', 'ipv6-icmp') ?? protocol}`,
    destinationPort === undefined ? [] : `--dst-port ${destinationPort}`,
    `--remote-ip ${kind === 'ingress' ? source : destination}/${versionOf(source) === 6 ? 128 : 32}`,
    groupId,
  ]
    .flat()
    .join(' ');
}

async function nearestOf(rules: readonly Acl[], context: MatchContext): Promise<Acl | undefined> {
  let best: { acl: Acl; distance: number } | undefined;
  for (const acl of rules) {
    const match = parseMatch(acl.row.match ?? '');
    let distance = 0;
    for (const term of 'all' in match ? match.all : [match])
      distance += (await holds(term, context)) ? -0.1 : missOf(term, context.packet);
    if (distance < (best?.distance ?? Infinity)) best = { acl, distance };
  }
  return best?.acl;
}

/** A slip in the port is likelier than a wrong remote, and that than another service. */
function missOf(term: Expression, { destinationPort = Infinity }: Packet): number {
  if (!('field' in term)) return 2;
  if (/^ip[46]$/.test(term.field)) return 5;
  if (/^ip[46]\./.test(term.field)) return 1.5;
  return Math.abs(Number(term.values[0]) - destinationPort) <= 10 ? 1 : 2;
}

function nameOf({ key, id, label: name }: Unit): string {
  const { kind } = splitUnitKey(key);
  return label(kind === 'pvlan' ? 'private VLAN' : kind === 'securityGroup' ? 'group' : kind, id, name);
}

async function sourceOf(acl: Acl, owner: Unit, intent: Intent): Promise<string> {
  return ruleIdOf(acl) === undefined ? nameOf(owner) : `${nameOf(owner)}, ${await ruleText(acl, intent)}`;
}

async function ruleText(acl: Acl, intent: Intent): Promise<string> {
  const rule = `rule ${ruleIdOf(acl)?.replace(/^([\da-f]{8})-.*/, '$1')}`;
  if (!acl.unit.startsWith('securityGroup:')) return rule;
  const { text, remote } = describeRule(acl.row.match ?? '');
  return `${rule} (${text}${remote ? ` ${nameOf(await intent.unit(unitKey(remote.kind, remote.id)))}` : ''})`;
}
