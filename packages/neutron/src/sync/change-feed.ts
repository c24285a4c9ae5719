// Follows SQL without a clock or a binary log: a checksum says that something has changed, and buckets say where.
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { inSnapshot } from '../db/transactions.js';
import type { Database } from '../db/tables/index.js';
import type { Finding } from '../extension/sql-change.js';
import {
  BUCKET_SIZE,
  hasOwners,
  readAttributes,
  readBucketChecksums,
  readChecksum,
  readFollowers,
  readOwners,
  type Attributes,
} from '../resources/attributes.js';
import { builtIn } from './built-in.js';
import { enabledExtensions } from './extensions.js';
import { ExtensionError, guarded } from './guarded-extension.js';
import { sourceOf } from './neutron-model.js';
import type { Cloud } from './open-cloud.js';

interface Known {
  type: string;
  revision: number;
  units: readonly UnitKey[];
}

/**
 * Tells which units' resources have changed in SQL, and which there are. Calls to `poll` must not overlap.
 * @internal
 */
export class ChangeFeed {
  /** Whether the last `poll` saw a revision fall, as only the restore of a backup makes it. */
  hasGoneBack = false;
  readonly #cloud: Cloud;
  /** By attribute id. */
  readonly #known = new Map<number, Known>();
  #lastListed: readonly UnitKey[] = [];
  #buckets: Map<number, string> | undefined;
  /** The checksum of all, read before the buckets were. It is not worth reading while each poll finds changes. */
  #whole: string | undefined;
  #isBusy = false;

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
  }

  /** The units of what was made, changed or deleted since the last call. The first call finds none. */
  async poll(): Promise<UnitKey[]> {
    const { db, settings } = this.#cloud;
    const before = this.#buckets;
    this.hasGoneBack = false;
    const whole = this.#isBusy ? undefined : await readChecksum(db);
    if (whole !== undefined && whole === this.#whole) return [];

    const { buckets, changed, gone, owners, followers } = await inSnapshot(db, async (sql) => {
      const buckets = await readBucketChecksums(sql);
      const { changed, gone } = await this.#compare(sql, before && moved(before, buckets));
      const owners = await readOwners(sql, settings, before ? changed : 'all');
      const followers = before ? await readFollowers(sql, [...changed, ...gone]) : [];
      return { buckets, changed, gone, owners, followers };
    });
    const isOfPlugin = before && [...changed, ...gone].some(({ resource_type }) => !hasOwners(resource_type));
    // What has been deleted is only in the earlier list.
    const ofPlugins = isOfPlugin ? [...this.#lastListed, ...(await this.#listExtensions()).units] : [];

    // Nothing is remembered until every read has succeeded.
    const earlier = [...changed, ...gone].flatMap(({ id }) => this.#known.get(id)?.units ?? []);
    this.hasGoneBack = changed.some((row) => row.revision_number < (this.#known.get(row.id)?.revision ?? 0));
    for (const { id } of gone) this.#known.delete(id);
    const byId = new Map(changed.map((row) => [row.id, row]));
    for (const id of new Set([...owners.keys(), ...byId.keys()])) {
      const row = byId.get(id);
      const units = owners.get(id) ?? [];
      if (row) this.#known.set(id, { type: row.resource_type, revision: row.revision_number, units });
    }
    [this.#buckets, this.#whole] = [buckets, whole];
    this.#isBusy = before !== undefined && changed.length + gone.length > 0;
    return before
      ? [...new Set([...earlier, ...[...owners.values()].flat(), ...followers, ...ofPlugins])]
      : [];
  }

  /** Every unit that SQL knew at the last `poll`, neighbours together, and the extensions that could not list theirs. */
  async list(): Promise<{ units: Set<UnitKey>; failures: Finding[] }> {
    const ofExtensions = await this.#listExtensions();
    const units = new Set<UnitKey>(['global']);
    for (const known of this.#known.values()) for (const unit of known.units) units.add(unit);
    for (const unit of ofExtensions.units) units.add(unit);
    return { units, failures: ofExtensions.failures };
  }

  async #compare(
    sql: Database,
    buckets: number[] | undefined,
  ): Promise<Record<'changed' | 'gone', Attributes[]>> {
    const rows = await readAttributes(sql, buckets ?? 'all');
    const present = new Set(rows.map(({ id }) => id));
    const gone: Attributes[] = [];
    for (const bucket of buckets ?? []) {
      for (let id = bucket * BUCKET_SIZE; id < (bucket + 1) * BUCKET_SIZE; id++) {
        const known = this.#known.get(id);
        if (known && !present.has(id))
          gone.push({ id, resource_type: known.type, revision_number: known.revision });
      }
    }
    return { changed: rows.filter((row) => this.#known.get(row.id)?.revision !== row.revision_number), gone };
  }

  /** Only an extension's own loader knows its units. */
  async #listExtensions(): Promise<{ units: UnitKey[]; failures: Finding[] }> {
    const cloud = this.#cloud;
    const added = enabledExtensions(cloud).filter((each) => each.kinds && !builtIn.includes(each));
    const [units, failures]: [UnitKey[], Finding[]] = [[], []];
    if (added.length === 0) return { units, failures };
    const observed = await cloud.sync.observe();
    await inSnapshot(cloud.db, async (sql) => {
      const source = sourceOf(cloud, { sql, scope: 'all', observed });
      for (const { name, kinds = {} } of added.map(guarded)) {
        try {
          for (const [kind, { load }] of Object.entries(kinds))
            for (const id of (await load('all', source)).ids()) units.push(`${kind}:${id}`);
        } catch (error) {
          if (!(error instanceof ExtensionError)) throw error;
          failures.push({ unit: `${name}:*`, severity: 'problem', message: error.message });
        }
      }
    });
    this.#lastListed = units;
    return { units, failures };
  }
}

function moved(before: ReadonlyMap<number, string>, now: ReadonlyMap<number, string>): number[] {
  return [...new Set([...before.keys(), ...now.keys()])].filter((at) => before.get(at) !== now.get(at));
}
