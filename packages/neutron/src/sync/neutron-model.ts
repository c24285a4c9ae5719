import { mergeTables, type Model } from '@ovnkeeper/revision-sync';
import { evidenceIn } from '../db/api-workers.js';
import { inSnapshot } from '../db/transactions.js';
import type { Extension, ModelOptions, Source } from '../extension/extension.js';
import type { OwnedTable } from '../extension/table.js';
import { externalId, splitUnitKey } from '../resources/names.js';
import { readerOf } from '../resources/resources.js';
import { readVersion } from '../store/revisions.js';
import { builtIn } from './built-in.js';
import { enabledExtensions, kindsInOrder, revisionTypesOf } from './extensions.js';
import { guarded } from './guarded-extension.js';
import { hostResolversOf } from './host-resolvers.js';
import { loadSnapshot } from './snapshot.js';

/** What OVN's northbound database should hold for a Neutron database. Throws on a bad definition of an extension. */
export function neutronModel(options: ModelOptions): Model {
  const { db, settings, onDemand } = options;
  // Everything rests on Neutron's own resources, so a failure to read those fails the whole plan.
  const extensions = enabledExtensions(options).map((each) =>
    builtIn.includes(each) ? each : guarded(each),
  );
  const added = extensions.filter((each) => !builtIn.includes(each));
  const addedKinds = new Set(added.flatMap(({ kinds = {} }) => Object.keys(kinds)));
  const rules = [
    ...builtIn.flatMap(({ tables = [] }) => tables.map((rule) => leavingChildrenOf(addedKinds, rule))),
    ...added.flatMap(({ tables = [] }) => tables),
    ...extensions.flatMap(({ fields = [] }) => fields),
  ];
  const links = extensions
    .flatMap((extension) => extension.links ?? [])
    .filter(
      (link, at, all) =>
        at === all.findIndex(({ table, column }) => table === link.table && column === link.column),
    );
  const parts = {
    extensions,
    links,
    order: kindsInOrder(extensions),
    revisionTypes: revisionTypesOf(options),
  };
  return {
    tables: mergeTables(rules.map((rule) => ({ [rule.table]: rule }))),
    links,
    stamp: { column: 'external_ids', key: externalId.revision },
    order: parts.order,
    load: (scope, observed, { convert } = {}) =>
      inSnapshot(db, async (sql, now) => {
        const releases =
          observed.retryAfter && (await onDemand?.infer({ ...evidenceIn(sql), settings, convert }));
        const placementOf = onDemand ? await onDemand.placementFor(observed) : options.placementOf;
        const source = sourceOf({ ...options, placementOf }, { sql, scope, observed, convert, releases });
        return loadSnapshot(parts, source, now);
      }),
    // It sees Neutron's resources only, so with other kinds it cannot vouch that nothing has changed.
    ...(!added.some(hasUnits) && { version: () => readVersion(db) }),
  };
}

/** What loaders read from, during one snapshot. */
export function sourceOf(
  { settings, chassis, placementOf, hostResolvers = () => hostResolversOf(settings) }: ModelOptions,
  {
    sql,
    scope,
    observed,
    convert,
    releases,
  }: Pick<Source, 'sql' | 'scope' | 'observed'> & {
    convert?: boolean | undefined;
    releases?: Source['releases'] | undefined;
  },
): Source {
  const results = new Map<unknown, Promise<unknown>>();
  const source: Source = {
    ...readerOf(sql, { settings, observed, convert, releases }),
    scope,
    placementOf,
    hostResolvers,
    chassis: chassis(),
    once<Result>(read: (source: Source) => Promise<Result>) {
      if (!results.has(read)) results.set(read, read(source));
      return results.get(read) as Promise<Result>;
    },
  };
  return source;
}

function hasUnits({ kinds, additions }: Extension): boolean {
  return Object.keys({ ...kinds, ...additions }).length > 0;
}

/** Many of Neutron's rules give a child its parent's unit. Under an extension's row, that extension's rules decide. */
function leavingChildrenOf(kinds: ReadonlySet<string>, rule: OwnedTable): OwnedTable {
  if (kinds.size === 0 || !rule.parent) return rule;
  return {
    ...rule,
    unit(row, parent) {
      const unit = rule.unit(row, parent);
      return unit && unit === parent?.unit && kinds.has(splitUnitKey(unit).kind) ? undefined : unit;
    },
  };
}
