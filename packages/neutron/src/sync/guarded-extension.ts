// Keeps the faults of a user's extension to that extension.
import type { Desired, Entry, Observed, Place, UnitKey } from '@ovnkeeper/revision-sync';
import { DatabaseError } from '../db/errors.js';
import type { Addition, Extension, Kind, Source } from '../extension/extension.js';
import { EVERY_ROW } from '../extension/places.js';
import type { OwnedTable } from '../extension/table.js';

/** It says which extension failed. The model blocks that one's units, and goes on. */
export class ExtensionError extends Error {}

/** A fault of the database as a whole is not the extension's. */
export function blamed({ name }: Extension, cause: unknown): Error {
  if (cause instanceof DatabaseError || cause instanceof ExtensionError) return cause;
  return new ExtensionError(
    `extension ${name} failed: ${cause instanceof Error ? cause.message : String(cause)}`,
    { cause },
  );
}

/** The same extension, whose rules never throw and whose other functions throw only `ExtensionError`. */
export function guarded(extension: Extension): Extension {
  const rules = new RuleFaults();
  const blame = (cause: unknown): never => {
    throw blamed(extension, cause);
  };
  const attempt = <Result>(work: () => Result): Result => {
    try {
      return work();
    } catch (cause) {
      return blame(cause);
    }
  };
  const loading = <Result>({ observed }: Source, load: () => Promise<Result>): Promise<Result> =>
    Promise.resolve()
      .then(() => rules.throwIfAny(observed))
      .then(load)
      .catch(blame);

  const kinds = mapValues(extension.kinds, (kind): Kind => ({
    ...kind,
    load: (ids, source) =>
      loading(source, async () => {
        const units = await kind.load(ids, source);
        const all = ids === 'all' ? [...units.ids()] : [];
        return { ids: () => all, project: (id) => attempt(() => evaluated(units.project(id), source)) };
      }),
  }));
  const additions = mapValues(
    extension.additions,
    (load) => (ids, source) =>
      loading(source, async () => {
        const add = await load(ids, source);
        return (id: string) => attempt(() => evaluated(add(id) ?? {}, source));
      }),
  );
  return {
    ...extension,
    kinds,
    additions,
    tables: (extension.tables ?? []).map((rule) => rules.guard(rule)),
  };
}

/** The engine calls these two later, where nothing would catch their errors. */
function evaluated<Wanted extends Desired | Addition>(wanted: Wanted, { scope }: Source): Wanted {
  const related: UnitKey[] = scope === 'all' ? [] : [...(wanted.related?.() ?? [])];
  const needs = [...(wanted.needs?.() ?? [])];
  return { ...wanted, related: () => related, needs: () => needs };
}

function orAnywhere(places: () => readonly Place[] | undefined): readonly Place[] {
  try {
    return places() ?? [EVERY_ROW];
  } catch {
    return [EVERY_ROW];
  }
}

function mapValues<Value>(
  record: Readonly<Record<string, Value>> | undefined,
  map: (value: Value) => Value,
): Record<string, Value> {
  return Object.fromEntries(Object.entries(record ?? {}).map(([key, value]) => [key, map(value)]));
}

/** A row on which a rule throws may be the extension's own, so nothing of that extension's is written while it is there. */
class RuleFaults {
  readonly #rows = new Map<string, OwnedTable>();

  guard(rule: OwnedTable): OwnedTable {
    const safely = <Result>(row: Entry['row'], ask: () => Result): Result | undefined => {
      try {
        return ask();
      } catch {
        this.#rows.set(row._uuid, rule);
        return undefined;
      }
    };
    return {
      ...rule,
      key: (row, parent) => safely(row, () => rule.key(row, parent)),
      unit: (row, parent) => safely(row, () => rule.unit(row, parent)),
      ...(rule.placesOfKey && { placesOfKey: (key) => orAnywhere(() => rule.placesOfKey?.(key)) }),
      ...(rule.placesOfUnit && { placesOfUnit: (unit) => orAnywhere(() => rule.placesOfUnit?.(unit)) }),
      lacksMarker: (row) => safely(row, () => rule.lacksMarker?.(row)) ?? false,
    };
  }

  throwIfAny(observed: Observed): void {
    for (const [uuid, rule] of this.#rows) {
      const entry = observed.get<never>(rule.table, uuid);
      if (entry && rule.unit(entry.row, entry.parent)) rule.key(entry.row, entry.parent);
      this.#rows.delete(uuid);
    }
  }
}
