import type { Model, Observed, Snapshot, UnitKey } from '@ovnkeeper/revision-sync';

import { inSnapshot } from '../db/transactions.js';
import { groupTables } from '../projection/ha-groups/group-rows.js';
import { haGroupsOf } from '../projection/ha-groups/index.js';
import { readHostResolvers } from './host-resolvers.js';
import type { Extension, ModelOptions, Source, Units } from '../extension/extension.js';
import { builtIn } from './built-in.js';
import { Resources } from '../resources/resources.js';
import { externalId, idsOfKind, splitUnitKey, unitKey, unitKinds } from '../resources/names.js';
import { loadOwedRevisions, readVersion } from '../store/revisions.js';
import { withWritableText } from '../extension/writable-text.js';

/** What OVN's northbound database should hold for a Neutron database. */
export function neutronModel({
  db,
  settings,
  chassis,
  placementOf,
  hostResolvers = readHostResolvers,
}: ModelOptions): Model {
  return {
    tables: {
      ...Object.fromEntries(
        builtIn.flatMap((extension) => extension.tables.map((rule) => [rule.table, rule])),
      ),
      ...groupTables,
    },
    links: builtIn.flatMap((extension) => extension.links ?? []),
    stamp: { column: 'external_ids', key: externalId.revision },
    order: unitKinds,
    load: (scope: readonly UnitKey[] | 'all', observed: Observed) =>
      inSnapshot(db, async (sql, now) => {
        const results = new Map<unknown, Promise<unknown>>();
        const source: Source = {
          sql,
          settings,
          observed,
          scope,
          placementOf,
          hostResolvers,
          chassis: chassis(),
          resources: new Resources(sql, observed),
          once<Result>(read: (source: Source) => Promise<Result>) {
            if (!results.has(read)) results.set(read, read(source));
            return results.get(read) as Promise<Result>;
          },
        };
        return load(scope, source, now);
      }),
    version: () => readVersion(db),
  };
}

async function load(scope: readonly UnitKey[] | 'all', source: Source, now: number): Promise<Snapshot> {
  if (scope === 'all') await source.resources.loadPorts('all');
  const loaders: Extension['loaders'] = Object.fromEntries(
    builtIn.flatMap((extension) => Object.entries(extension.loaders)),
  );

  const haGroups = await haGroupsOf(source);
  const loaded = new Map<string, Units>();
  for (const kind of unitKinds) {
    const ids = idsOfKind(scope, kind);
    const loader = loaders[kind];
    if (loader && ids.length > 0) loaded.set(kind, await loader(ids, source));
  }
  const owed = await loadOwedRevisions(source.sql, scope, source.observed);

  return {
    now,
    version: scope === 'all' ? await readVersion(source.sql) : undefined,
    units() {
      const units = new Set(owed.keys());
      for (const kind of unitKinds)
        for (const id of loaded.get(kind)?.ids() ?? []) units.add(unitKey(kind, id));
      return units;
    },
    project(unit) {
      const { kind, id } = splitUnitKey(unit);
      const units = loaded.get(kind);
      if (!units) throw new Error(`"${kind}" is not a kind of unit; the kinds are ${unitKinds.join(', ')}`);
      const desired = withWritableText(haGroups.addTo(unit, units.project(id)));
      const revisions = owed.get(unit);
      return revisions ? { ...desired, revisions } : desired;
    },
  };
}
