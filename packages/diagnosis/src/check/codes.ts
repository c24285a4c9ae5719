import { findThings, LookUpError, type Database } from '@ovnkeeper/neutron';
import type { Finding } from '../finding.js';

/** The codes that `checkCloud` gives. Causes come before what may follow from them. @internal */
export const checkCodes: readonly string[] = [
  'raft-no-majority',
  'raft-split',
  'certificate-expired',
  'database-unreachable',
  'database-schema',
  'northd-behind',
  'chassis-dead',
  'gateway-inactive',
  'drift',
  'metadata-agent-dead',
  'port-wrong-chassis',
  'audit-problem',
  'check-failed',
  'raft-member-down',
  'certificate-expiring',
  'certificate-unreadable',
  'chassis-duplicate',
  'chassis-missing',
  'gateway-no-standby',
  'drained-in-use',
  'provisioning-block',
  'stale-mac-binding',
  'stale-fdb',
  'agent-dead',
  'audit-warning',
];

/** @internal */
export const checkNames = [
  'clusters',
  'certificates',
  'northd',
  'liveness',
  'agents',
  'gateways',
  'ports',
  'mac-bindings',
  'drift',
] as const;
export type CheckName = (typeof checkNames)[number];

export function worstFirst(findings: readonly Finding[]): Finding[] {
  const rank = ({ severity, code }: Finding): number =>
    (severity === 'critical' ? 0 : 1000) + checkCodes.indexOf(code);
  return findings.toSorted((a, b) => rank(a) - rank(b) || (a.message < b.message ? -1 : 1));
}

/**
 * A test for the findings that these entries name: `CODE`, `KIND:ID` or `CODE:KIND:ID`. An entry may also be the
 * name of a check that is expected to be skipped. Throws on any other word, since a misspelt code would accept nothing.
 * @internal
 */
export function acceptance(
  entries: readonly string[],
): (finding: Pick<Finding, 'code' | 'resource'>) => boolean {
  const known = [...checkCodes, ...checkNames, 'global'];
  // No kind has a dash.
  const unknown = entries.find(
    (entry) => !/^[^:-]+:/.test(entry) && !known.includes(entry.replace(/:.*/s, '')),
  );
  if (unknown !== undefined)
    throw new Error(
      `cannot accept ${JSON.stringify(unknown)}: give CODE, KIND:ID or CODE:KIND:ID; the codes are ${checkCodes.join(', ')}`,
    );
  const accepted = new Set(entries);
  return ({ code, resource = '' }) =>
    accepted.has(code) || accepted.has(resource) || accepted.has(`${code}:${resource}`);
}

/** The entries that name a resource as people do, with its id. One that names nothing may be about what is gone. */
export async function byIds(entries: readonly string[], db: Database): Promise<string[]> {
  const named: string[] = [];
  for (const entry of entries) {
    const code = checkCodes.map((each) => `${each}:`).find((each) => entry.startsWith(each)) ?? '';
    const resource = entry.slice(code.length);
    if (!resource.includes(':') || resource.startsWith('host:')) continue;
    const things = await findThings({ db, chassis: () => [] }, resource);
    if (things.length > 1) throw new LookUpError(resource, things);
    named.push(...things.map(({ kind, id }) => `${code}${kind}:${id}`));
  }
  return named;
}
