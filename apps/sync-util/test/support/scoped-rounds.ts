// Damages a cloud more and more. Whatever is asked of rows that are fetched on demand, a replica must say the same.
import { loadExtendedSettings } from '@ovnkeeper/extensions';
import {
  applySync,
  currentReleases,
  describeReleases,
  groupBy,
  openCloud,
  openScopedCloud,
  planSync,
  type SyncPlan,
} from '@ovnkeeper/neutron';
import type { Entry, Observed, UnitKey } from '@ovnkeeper/revision-sync';
import { possibleDamages, wire, type Cloud, type OvsdbAccess, type PlainRow } from '@ovnkeeper/testbed';
import fc from 'fast-check';
import type { Test } from 'tap';

const SEED = Number(process.env.SEED ?? 20261231);
const DAMAGES_PER_ROUND = 16;
const UUID = /[\da-f]{8}([-_][\da-f]{4}){3}[-_][\da-f]{12}/;

let draws = 0;
const draw = <Item>(items: readonly Item[], count: number): Item[] =>
  items.length === 0
    ? []
    : fc
        .sample(fc.noBias(fc.nat(items.length - 1)), { seed: SEED + draws++, numRuns: count })
        .map((at) => items[at]!);

export async function testScoped(
  t: Test,
  servers: Cloud,
  { rounds = 2, units = 12, unplaced = [] as string[] } = {},
): Promise<void> {
  const { settings, extensions: shipped } = await loadExtendedSettings({ args: servers.configArgs });
  // The extensions' rules for the `unplaced` tables say nothing of where their rows are, as users' may not.
  const extensions = shipped.map((extension) => ({
    ...extension,
    tables: (extension.tables ?? []).map((rule) => {
      const { placesOfKey: _key, placesOfUnit: _unit, ...silent } = rule;
      return unplaced.includes(rule.table) ? silent : rule;
    }),
  }));
  await using whole = await openCloud(settings, { extensions });
  const tables = Object.keys((await servers.nb.schema()).tables);
  const observe = async () => (await whole.nb.client.barrier(), whole.sync.observe());
  const entriesOf = (observed: Observed) => tables.flatMap((table) => [...observed.all(table)]);
  const counts = { plans: 0, differing: 0, downloads: 0 };

  let scoped = await openScopedCloud(settings, { extensions });
  t.teardown(() => scoped.close());
  const reopen = async () => {
    await scoped.close();
    scoped = await openScopedCloud(settings, { extensions });
  };
  const hasDownloaded = () => scoped.sync.examine((observed) => !observed.retryAfter);

  for (let round = 0; round < rounds; round++) {
    const before = entriesOf(await observe());
    const damaged = await damage(servers.nb, before);
    const after = entriesOf(await observe());
    const touched = [...before, ...after].filter(({ row }) => damaged.has(row._uuid));
    await reopen();
    t.same(await releasesIn(scoped), await releasesIn(whole));

    const asked = [...touched, ...draw(after, units)];
    const ask = (observed: Observed, { table, key, unit, row }: Entry) =>
      [
        [observed.get(table, row._uuid)],
        [key === undefined ? undefined : observed.find(table, key)],
        unit ? observed.ownedBy(unit) : [],
      ].map((entries) => entries.map(identity).sort());
    for (const entry of asked) {
      await scoped.sync.plan([]);
      const seen = await scoped.sync.examine((observed) => ask(observed, entry));
      t.same(seen, ask(await observe(), entry), `${entry.table} ${entry.key}`);
      // From then on, a replica would be compared with a replica.
      if (await hasDownloaded()) await reopen();
    }

    const unitsOf = (entries: Entry[]) => [...new Set(entries.flatMap(({ unit }) => unit ?? []))];
    const chosen = new Set([...draw(unitsOf(touched), units), ...draw(unitsOf(after), units / 3)]);
    const differing: UnitKey[] = [];
    for (const unit of chosen) {
      const request = { mode: 'log', scope: [unit] } as const;
      const expected = await planSync(whole, request);
      t.same(shown(await planSync(scoped, request)), shown(expected), unit);
      if (expected.northbound.units.some(({ changes }) => changes.length > 0)) differing.push(unit);
      counts.plans++;
      if (!(await hasDownloaded())) continue;
      t.comment(`${unit} took a download`);
      counts.downloads++;
      await reopen();
    }
    counts.differing += differing.length;

    for (const unit of differing.slice(0, 2)) {
      const request = { mode: 'repair', scope: [unit], force: true } as const;
      const options = { allowMassDeletion: true };
      await applySync(scoped, await planSync(scoped, request), options);
      const { northbound } = await applySync(whole, await planSync(whole, request), options);
      const written = northbound.filter(({ outcome }) => outcome === 'applied');
      t.same(written, [], `the repair of ${unit} leaves nothing for a whole replica's`);
    }
  }
  t.ok(counts.differing > 0, 'the damage showed');
  t.ok(counts.downloads * 4 < counts.plans, `${counts.downloads} of ${counts.plans} plans took a download`);
}

export async function releasesIn(cloud: Parameters<typeof currentReleases>[0]) {
  const releases = await currentReleases(cloud);
  const versions = [releases.writers, releases.earlier].map((some) => some.map(({ version }) => version));
  return { ...describeReleases(releases), versions };
}

function identity(entry: Entry | undefined): string {
  return entry ? `${entry.row._uuid} ${entry.key} ${entry.unit} under ${identity(entry.parent)}` : 'none';
}

/** Neither the order of a unit's rows nor a new DHCP server's address is determined. */
function shown({ northbound, sql, findings, unknown }: SyncPlan) {
  const text = (value: unknown) =>
    JSON.stringify(value, (key, each) => (/^server_(mac|id)$/.test(key) ? '' : each));
  const units = northbound.units.map((unit) => ({
    ...unit,
    changes: unit.changes
      .map((change) =>
        'field' in change && /server_(mac|id)$/.test(change.field) ? change.field : text(change),
      )
      .sort(),
    warnings: unit.warnings.toSorted(),
  }));
  const { origin, unexplainedDeletions } = northbound;
  return { units, origin, unexplainedDeletions, findings, unknown, sql: sql.map(({ summary }) => summary) };
}

/** Returns the UUIDs of the rows that it changed or made. What the schema forbids is passed over. */
async function damage(nb: OvsdbAccess, entries: Entry[]): Promise<Set<string>> {
  const [schema, dump] = [await nb.schema(), await nb.dump()];
  const damaged = new Set<string>();
  const byKind = groupBy(possibleDamages(schema, dump), ({ kind }) => kind);
  const losses = [...byKind].filter(([kind]) => /is deleted|loses one|name is|_id is/.test(kind));
  for (const [, alike] of [
    ...draw([...byKind], DAMAGES_PER_ROUND / 2),
    ...draw(losses, DAMAGES_PER_ROUND / 2),
  ]) {
    const [{ row, operation }] = draw(alike, 1) as [(typeof alike)[number]];
    await nb.transact(operation).then(
      () => damaged.add(row._uuid),
      () => {},
    );
  }

  const owned = groupBy(
    entries.filter(({ unit }) => unit),
    ({ table }) => table,
  );
  for (const [at, [table, alike]] of draw([...owned], DAMAGES_PER_ROUND).entries()) {
    const [{ row, parent }] = draw(alike, 1) as [Entry];
    const [found] = await nb.transact({ op: 'select', table, where: wire.whereUuid(row._uuid) });
    const { _uuid, _version, ...copy }: Partial<PlainRow> = (found!.rows as PlainRow[])[0] ?? {};
    const holder = parent && dump[parent.table]!.find(({ _uuid }) => _uuid === parent.row._uuid);
    const column = Object.keys(holder ?? {}).find(
      (name) => [holder![name]].flat().includes(row._uuid) && name !== '_uuid',
    );
    const place = parent && column ? { table: parent.table, uuid: parent.row._uuid, column } : undefined;
    const [other] = draw(dump[parent?.table ?? ''] ?? [], 1);
    const ways = {
      twin: () => nb.insert(table, copy, place),
      unmarkedTwin: () => nb.insert(table, { ...copy, external_ids: wire.map({}) }, place),
      unmarked: () => nb.update(table, row._uuid, { external_ids: wire.map({}) }),
      stale: () => nb.insert(table, withOtherId(copy), place),
      secondParent: async () =>
        place && other && nb.mutate(place.table, other._uuid, [column, 'insert', wire.uuid(row._uuid)]),
    };
    if (!_uuid) continue;
    await Object.values(ways)[at % 5]!().then(
      (uuid) => damaged.add(row._uuid).add(uuid ?? ''),
      () => {},
    );
  }
  return damaged;
}

/** The row of a resource that Neutron never had. */
function withOtherId(row: Record<string, unknown>): Record<string, unknown> {
  const [id] = UUID.exec(JSON.stringify([row.name, row.external_ids])) ?? [];
  const text = JSON.stringify(row);
  return JSON.parse(id ? text.replaceAll(id.slice(0, 8), String(draws).padStart(8, '0')) : text);
}
