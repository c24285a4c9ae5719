// Applies each kind of damage to a row that a seed chooses, several at a time, and repairs it.
import { applySync, planSync, type OpenCloud } from '@ovnkeeper/neutron';
import {
  contentDifferences,
  disowns,
  FAMILIES,
  northboundContent,
  possibleDamages,
  REPLACES_ROW,
  wire,
  type Damage,
  type OvsdbAccess,
} from '@ovnkeeper/testbed';
import fc from 'fast-check';
import type { Test } from 'tap';
import { unknowableIn } from './history.js';

const SEED = Number(process.env.SEED ?? 20261225);

export async function testDamage(t: Test, nb: OvsdbAccess, open: OpenCloud): Promise<void> {
  t.setTimeout(900_000);
  const theirRows = await addOtherOwners(nb);
  const schema = await nb.schema();
  let dump = await nb.dump();
  const content = () => northboundContent({ schema: async () => schema, dump: async () => dump });

  const possible = (rows = dump) =>
    groupByKind(
      possibleDamages(schema, rows).filter((damage) => !disowns(damage) && !theirRows.has(damage.row._uuid)),
    );
  let draws = 0;
  const draw = (damages: Damage[]) =>
    fc.sample(fc.constantFrom(...damages), { seed: SEED + draws++, numRuns: 1 })[0]!;
  const chosen = [...possible().values()].map(draw);
  const inPlace = chosen.filter(({ kind }) => !REPLACES_ROW.test(kind));
  const replacing = chosen.filter(({ kind }) => REPLACES_ROW.test(kind));
  let before = await content();

  async function repairs(damages: Damage[], ignored: RegExp[]): Promise<void> {
    // Where UUIDs are random, more rows are replaced, and the rounds would add up to a mass deletion.
    open.sync.releaseBrake();
    await nb.transact(...damages.map(({ operation }) => operation));
    const report = await applySync(open, await planSync(open, { mode: 'repair' }));
    dump = await nb.dump();
    const after = await content();
    const unfinished = report.northbound
      .filter(({ outcome }) => outcome !== 'applied')
      .map(({ reason }) => reason);
    t.same(
      [...contentDifferences(before, after, ignored), ...unfinished],
      [],
      damages.map(({ kind }) => kind).join('; '),
    );
    before = after;
  }

  // Where upstream's history allows several values, the repair may choose another of them.
  const unknowable = unknowableIn(before).filter((pattern) => !pattern.source.includes('external_mac'));
  for (const round of rounds(inPlace, ({ row }) => row._uuid)) await repairs(round, unknowable);
  const ofReplacedRows = [...unknowableIn(before), /external_ids:theirs$/];
  for (const round of rounds(replacing, ({ table }) => FAMILIES[table] ?? table)) {
    // Earlier rounds have replaced rows, so each kind is drawn again.
    const now = possible(Object.fromEntries(round.map(({ table }) => [table, dump[table] ?? []])));
    await repairs(
      round.map(({ kind }) => draw(now.get(kind)!)),
      ofReplacedRows,
    );
  }

  const theirs = [...before.keys()].filter((place) => /^\w+\[theirs.*\]$/.test(place));
  t.equal(theirs.length, theirRows.size, "other owners' rows are all still there");
}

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

/** Adds a foreign key to every row, and some foreign rows, whose UUIDs it returns. */
async function addOtherOwners(nb: OvsdbAccess): Promise<Set<string>> {
  const tables = Object.entries(await nb.dump()).filter(([, rows]) => rows[0]?.external_ids);
  const mutations = [['external_ids', 'insert', wire.map({ theirs: 'kept' })]];
  await nb.transact(...tables.map(([table]) => ({ op: 'mutate', table, where: [], mutations })));

  const theirs = new Set<string>();
  const add = async (
    table: string,
    row: Record<string, unknown>,
    parent?: [table: string, uuid: string, column: string],
  ) => {
    const uuid = await nb.insert(
      table,
      row,
      parent && { table: parent[0], uuid: parent[1], column: parent[2] },
    );
    theirs.add(uuid);
    return uuid;
  };
  const named = { name: 'theirs' };
  const snat = { type: 'snat', external_ip: '192.0.2.1', logical_ip: '10.0.0.0/8' };
  const acl = { direction: 'to-lport', priority: 1002, match: 'ip', action: 'allow' };
  await add('Address_Set', named);
  await add('Load_Balancer', named);
  await add('Logical_Switch_Port', named, ['Logical_Switch', await add('Logical_Switch', named), 'ports']);
  await add('NAT', snat, ['Logical_Router', await add('Logical_Router', named), 'nat']);
  await add('ACL', acl, ['Port_Group', await add('Port_Group', named), 'acls']);
  return theirs;
}
