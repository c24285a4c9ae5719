// A security group rule's ACL, in Neutron's words.
import type { Change, Json } from '@ovnkeeper/revision-sync';
import { idInName } from '../projection/security/names.js';
import { externalId } from '../resources/names.js';

const termsOf = (match: string): string[] => match.split(' && ');

/**
 * Such as `ingress tcp/5432 from 10.0.0.0/8`, for a match that `aclOfRule` wrote.
 * Where the remote is a group, the text ends before its name.
 * @internal
 */
export function describeRule(match: string): {
  text: string;
  remote?: { kind: 'securityGroup' | 'addressGroup'; id: string };
} {
  const [port = '', family, ...rest] = termsOf(match).map((term) => term.split(' '));
  const isIngress = port[0] === 'outport';
  const valuesOf = (field: RegExp): string[] =>
    rest.flatMap(([name = '', , value]) => (field.test(name) && value) || []);
  const protocol = rest.find((term) => term.length === 1)?.[0]?.replace(/[46]$/, '');
  const [number] = valuesOf(/^ip\.proto$/);
  const details = [valuesOf(/^(tcp|udp|sctp)\.dst$/).join('-'), ...valuesOf(/^icmp/)].filter(Boolean);
  const traffic = protocol ? [protocol, ...details].join('/') : number ? `protocol ${number}` : 'all';
  const [remote = 'anywhere'] = valuesOf(/^ip[46]\./);
  const text = `${isIngress ? 'ingress' : 'egress'} ${family?.[0] === 'ip6' ? 'IPv6 ' : ''}${traffic} ${isIngress ? 'from' : 'to'}`;
  const id = idInName(remote);
  if (id === undefined) return { text: `${text} ${remote}` };
  return { text, remote: { kind: remote.startsWith('$ag_') ? 'addressGroup' : 'securityGroup', id } };
}

/** @internal */
export interface RuleChange {
  ruleId: string;
  /** The wanted one. */
  match: string;
  /** Only the terms that differ. */
  from: string;
  to: string;
  /** The deletion and the insertion that it stands for. */
  changes: Change[];
}

/** An ACL's match is its key, so a plan replaces one whose match is wrong. This finds those pairs in one unit's changes. @internal */
export function ruleChanges(changes: readonly Change[]): RuleChange[] {
  type Whole = Extract<Change, { row: unknown }>;
  const byRule = new Map<string, Whole[]>();
  for (const change of changes) {
    if (change.table !== 'ACL' || !('row' in change)) continue;
    const id = (change.row.external_ids as Record<string, Json> | undefined)?.[
      externalId.securityGroupRuleId
    ];
    if (typeof id === 'string') byRule.set(id, [...(byRule.get(id) ?? []), change]);
  }
  const partsOf = ({ row }: Whole): string[] => [
    ...termsOf(row.match as string),
    ...['direction', 'priority', 'action'].map((column) => `${column} ${row[column] as string}`),
  ];
  const only = (one: Whole, other: Whole): string =>
    partsOf(one)
      .filter((part) => !partsOf(other).includes(part))
      .join(' && ');
  return [...byRule].flatMap(([ruleId, both]) => {
    const [old, wanted] = ['delete', 'insert'].map((kind) => both.find((change) => change.kind === kind));
    if (!old || !wanted || both.length > 2) return [];
    const [from, to] = [only(old, wanted), only(wanted, old)];
    if (!from && !to) return [];
    return {
      ruleId,
      match: wanted.row.match as string,
      from: from || '(nothing)',
      to: to || '(nothing)',
      changes: both,
    };
  });
}
