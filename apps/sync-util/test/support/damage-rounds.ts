// Applies each kind of damage to a row that a seed chooses, several at a time, and repairs it.
import { applySync, loadSettings, openCloud, planSync } from '@ovnkeeper/neutron';
import { contentDifferences, northboundContent, wire, type Cloud } from '@ovnkeeper/testbed';
import fc from 'fast-check';
import type { Test } from 'tap';
import { possibleDamages, type Damage } from './damage.js';
import { unknowableIn } from './history.js';

const SEED = Number(process.env.SEED ?? 20261225);

/** A row that is deleted, or no longer has its key, is made again. */
const REPLACES_ROW =
  / (is deleted|loses one of .*|(name|direction|priority|match|type|logical_ip|external_ip|ip_prefix|nexthop|output_port|bfd|logical_port|dst_ip|protocol) is .*|external_ids:.*(_id|ls_name|is_\w+|_name|device_owner) is .*)$/;

/** Nothing is left to say that such a row was ours, so it stays beside its replacement. */
function disowns({ kind, row }: Damage): boolean {
  const isMarkedByNameAlone = /^(neutron_pg_drop|pvlan_|provnet-)/.test(row.name ?? '');
  return (isMarkedByNameAlone && kind.endsWith('name is changed')) || /^DNS external_ids:ls_name is removed/.test(kind);
}

export async function testDamage(t: Test, cloud: Cloud): Promise<void> {
  t.setTimeout(300_000);
  const { nb } = cloud;
  await using open = await openCloud(await loadSettings(cloud.configFiles));
  await addOtherOwners(cloud);

  const possible = async () => groupByKind((await possibleDamages(nb)).filter((damage) => !disowns(damage)));
  let draws = 0;
  const draw = (damages: Damage[]) => fc.sample(fc.constantFrom(...damages), { seed: SEED + draws++, numRuns: 1 })[0]!;
  const chosen = [...(await possible()).values()].map(draw);
  const inPlace = chosen.filter(({ kind }) => !REPLACES_ROW.test(kind));
  const replacing = chosen.filter(({ kind }) => REPLACES_ROW.test(kind));
  let before = await northboundContent(nb);

  async function repairs(damages: Damage[], ignored: RegExp[]): Promise<void> {
    await nb.transact(...damages.map(({ operation }) => operation));
    const report = await applySync(open, await planSync(open, { mode: 'repair' }));
    const after = await northboundContent(nb);
    const unfinished = report.northbound.filter(({ outcome }) => outcome !== 'applied').map(({ reason }) => reason);
    t.same([...contentDifferences(before, after, ignored), ...unfinished], [], damages.map(({ kind }) => kind).join('; '));
    before = after;
  }

  // Where upstream's history allows several values, the repair may choose another of them.
  const unknowable = unknowableIn(before).filter((pattern) => !pattern.source.includes('external_mac'));
  for (const round of rounds(inPlace, ({ row }) => row._uuid)) await repairs(round, unknowable);
  const ofReplacedRows = [...unknowableIn(before), /external_ids:theirs$/];
  for (const round of rounds(replacing, ({ table }) => FAMILIES[table] ?? table)) {
    // Earlier rounds have replaced rows, so each kind is drawn again.
    const now = await possible();
    await repairs(round.map(({ kind }) => draw(now.get(kind)!)), ofReplacedRows);
  }

  const theirs = [...before.keys()].filter((place) => /^\w+\[theirs.*\]$/.test(place));
  t.equal(theirs.length, 8, "other owners' rows are all still there");
}

/** A parent and its child are not both robbed of their keys at once. */
const FAMILIES: Record<string, string> = {
  Logical_Switch_Port: 'Logical_Switch',
  ACL: 'Port_Group',
  Meter_Band: 'Meter',
  Logical_Router_Port: 'Logical_Router',
  Logical_Router_Static_Route: 'Logical_Router',
  BFD: 'Logical_Router',
};

function groupByKind(damages: Damage[]): Map<string, Damage[]> {
  const groups = new Map<string, Damage[]>();
  for (const damage of damages) if (!groups.get(damage.kind)?.push(damage)) groups.set(damage.kind, [damage]);
  return groups;
}

/** Rounds in which no two damages share a target. */
function rounds(damages: Damage[], targetOf: (damage: Damage) => string): Damage[][] {
  const result: Damage[][] = [];
  for (const damage of damages) {
    const round = result.find((each) => !each.some((other) => targetOf(other) === targetOf(damage)));
    if (round) round.push(damage);
    else result.push([damage]);
  }
  return result;
}

async function addOtherOwners({ nb }: Cloud): Promise<void> {
  const tables = Object.entries(await nb.dump()).filter(([, rows]) => rows[0]?.external_ids);
  const mutations = [['external_ids', 'insert', wire.map({ theirs: 'kept' })]];
  await nb.transact(...tables.map(([table]) => ({ op: 'mutate', table, where: [], mutations })));

  const name = 'theirs';
  const [theirSwitch, theirRouter, theirGroup] = [
    await nb.insert('Logical_Switch', { name }),
    await nb.insert('Logical_Router', { name }),
    await nb.insert('Port_Group', { name }),
  ];
  await nb.insert('Address_Set', { name });
  await nb.insert('Load_Balancer', { name });
  await nb.insert('Logical_Switch_Port', { name }, { table: 'Logical_Switch', uuid: theirSwitch, column: 'ports' });
  const snat = { type: 'snat', external_ip: '192.0.2.1', logical_ip: '10.0.0.0/8' };
  await nb.insert('NAT', snat, { table: 'Logical_Router', uuid: theirRouter, column: 'nat' });
  const acl = { direction: 'to-lport', priority: 1002, match: 'ip', action: 'allow' };
  await nb.insert('ACL', acl, { table: 'Port_Group', uuid: theirGroup, column: 'acls' });
}
