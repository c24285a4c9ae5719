// One read of SQL by all the extensions, and the projection of each unit from it.
import type { Desired, LinkRule, Snapshot, UnitKey } from '@ovnkeeper/revision-sync';
import { keptAddition, withAddition } from '../extension/additions.js';
import type { Addition, Extension, Source, Units } from '../extension/extension.js';
import { withWritableText } from '../extension/writable-text.js';
import { idsOfKind, splitUnitKey } from '../resources/names.js';
import { loadOwedRevisions, readVersion } from '../store/revisions.js';
import { ExtensionError } from './guarded-extension.js';

export interface Parts {
  extensions: readonly Extension[];
  order: readonly string[];
  links: readonly LinkRule[];
  revisionTypes: Readonly<Record<string, string>>;
}

interface Adder {
  extension: Extension;
  add: ((id: string) => Addition | undefined) | ExtensionError;
}

export async function loadSnapshot(parts: Parts, source: Source, now: number): Promise<Snapshot> {
  const { scope, sql, observed } = source;
  if (scope === 'all') await source.resources.loadPorts('all');
  const kinds = new Map<string, Units | ExtensionError>();
  const adders = new Map<string, Adder[]>();
  // A failed read is shown as a blocked unit, since OVN may have no row that would show it.
  const failures = new Map<UnitKey, ExtensionError>();
  for (const extension of parts.extensions) {
    const orFailure = (error: unknown): ExtensionError => {
      failures.set(`${extension.name}:*`, ifExtensionError(error));
      return ifExtensionError(error);
    };
    for (const [kind, { load }] of Object.entries(extension.kinds ?? {})) {
      const ids = idsOfKind(scope, kind);
      if (ids.length > 0) kinds.set(kind, await load(ids, source).catch(orFailure));
    }
    for (const [kind, load] of Object.entries(extension.additions ?? {})) {
      const ids = idsOfKind(scope, kind);
      if (ids.length > 0)
        adders.set(kind, [
          ...(adders.get(kind) ?? []),
          { extension, add: await load(ids, source).catch(orFailure) },
        ]);
    }
  }
  const owed = await loadOwedRevisions(sql, scope, observed, parts.revisionTypes);

  function projectOwn(unit: UnitKey, { kind, id } = splitUnitKey(unit)): Desired {
    const units = failures.get(unit) ?? kinds.get(kind);
    if (!units) throw new Error(`"${kind}" is not a kind of unit; the kinds are ${parts.order.join(', ')}`);
    if (units instanceof ExtensionError) throw units;
    return units.project(id);
  }

  function additionOf({ extension, add }: Adder, unit: UnitKey, desired: Desired): Addition {
    try {
      if (add instanceof ExtensionError) throw add;
      const addition = add(splitUnitKey(unit).id) ?? {};
      // A group that is missing, and whose unit cannot make it, must not hold up its members.
      const lacksHolder = addition.amends?.some(({ memberOf }) =>
        memberOf?.some(({ holder }) => !observed.find(holder.table, holder.key)),
      );
      if (lacksHolder)
        for (const needed of addition.needs?.() ?? [])
          if (scope === 'all' || scope.includes(needed)) projectOwn(needed);
      return addition;
    } catch (error) {
      const { message } = ifExtensionError(error);
      const kept = keptAddition(extension, unit, desired, { observed, links: parts.links });
      if (!kept) throw error;
      return error === add && scope === 'all'
        ? kept
        : { ...kept, warnings: [`${message}; what it adds is left as it is`] };
    }
  }

  return {
    now,
    version: scope === 'all' ? await readVersion(sql) : undefined,
    units() {
      const all = new Set([...owed.keys(), ...failures.keys()]);
      for (const [kind, units] of kinds)
        for (const id of units instanceof ExtensionError ? [] : units.ids())
          all.add(kind === 'global' ? kind : `${kind}:${id}`);
      return all;
    },
    project(unit) {
      const name = splitUnitKey(unit);
      let desired = projectOwn(unit, name);
      for (const adder of adders.get(name.kind) ?? [])
        desired = withAddition(desired, additionOf(adder, unit, desired));
      const revisions = owed.get(unit);
      return withWritableText(revisions ? { ...desired, revisions } : desired);
    },
  };
}

/** Any other error is ours or the database's, and goes on up. */
function ifExtensionError(error: unknown): ExtensionError {
  if (error instanceof ExtensionError) return error;
  throw error;
}
