// What a walk leaves behind: the hops for people, and what they rest on, for comparing with OVN.
import type { nb } from '@ovnkeeper/ovn';
import type { Finding } from '../finding.js';
import type { Port, Unit, Wanted } from './intent.js';
import type { MatchContext } from './match.js';
import type { Packet } from './packet.js';

export type Verdict = 'delivered' | 'dropped' | 'unsure';

export interface Hop {
  /** `port:ID`, `router:ID`, `network:ID`, or `outside`. */
  resource: string;
  /** Its name, or the start of its id. */
  name: string;
  message: string;
  /** The id of the security group's or firewall's rule that decides here. */
  rule?: string | undefined;
  /** As it is after this hop. */
  packet: Packet;
}

export interface TraceFinding extends Finding {
  /** Where no rule matches: the id of the one that comes nearest. */
  nearestRule?: string | undefined;
}

/** The packet at the ACLs of one port. */
export interface Filtering {
  port: Port;
  direction: nb.ACL['direction'];
  context: MatchContext;
  acls: Wanted<nb.ACL>[];
  decisive: Wanted<nb.ACL> | undefined;
}

/** The packet on one switch or router, in each form that it had there. */
export interface Visit {
  unit: Unit;
  /** The switch's or router's own row. */
  holder: Wanted;
  packets: Packet[];
  /** On a router: the prefix by which it was routed. */
  routedBy?: string;
  /** On a router: it left by a port on which source NAT applies. */
  mayHideSource?: boolean;
}

/** Ends a walk, from however deep. */
export class End {
  readonly verdict: Verdict;

  constructor(verdict: Verdict) {
    this.verdict = verdict;
  }
}

export class Path {
  packet: Packet;
  verdict: Verdict = 'unsure';
  readonly hops: Hop[] = [];
  /** Why Neutron drops it, or why that is not known, and warnings. */
  readonly findings: TraceFinding[] = [];
  /** The rows that moved or changed the packet. ACLs are in `filterings`. */
  readonly used = new Set<Wanted>();
  readonly filterings: Filtering[] = [];
  readonly visits: Visit[] = [];
  /** The ports that a chassis must have claimed. */
  readonly claimed: Port[] = [];
  /** The routers whose gateway chassis it passes. */
  readonly gateways: Unit[] = [];
  /** How many equal routes there were at each choice. */
  readonly forks: number[] = [];
  readonly #choices: readonly number[];

  constructor(packet: Packet, choices: readonly number[]) {
    this.packet = packet;
    this.#choices = choices;
  }

  choose<Item>(items: readonly Item[]): Item | undefined {
    if (items.length < 2) return items[0];
    return items[this.#choices[this.forks.push(items.length) - 1] ?? 0];
  }

  hop(place: Unit | 'outside', message: string, rule?: string): void {
    const [resource, name] = place === 'outside' ? [place, place] : [place.key, place.label];
    this.hops.push({ resource, name, message, rule, packet: this.packet });
  }

  visit(unit: Unit, holder: Wanted): Visit {
    const visit = { unit, holder, packets: [this.packet] };
    this.used.add(holder);
    this.visits.push(visit);
    return visit;
  }

  rewrite(fields: Partial<Packet>, by: Wanted): void {
    this.packet = { ...this.packet, ...fields };
    this.used.add(by);
    this.visits.at(-1)?.packets.push(this.packet);
  }

  drop(place: Unit | 'outside', finding: Omit<TraceFinding, 'severity'>, rule?: string): End {
    return this.#end('dropped', place, { severity: 'critical', ...finding }, rule);
  }

  loseSight(place: Unit | 'outside', finding: Omit<TraceFinding, 'severity'>): End {
    return this.#end('unsure', place, { severity: 'warning', ...finding });
  }

  #end(verdict: Verdict, place: Unit | 'outside', finding: TraceFinding, rule?: string): End {
    this.hop(place, `${verdict === 'dropped' ? 'DROPPED: ' : ''}${finding.message}`, rule);
    this.findings.push({ resource: place === 'outside' ? undefined : place.key, ...finding });
    return new End(verdict);
  }
}
