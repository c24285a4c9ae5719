// An extension defines some kinds of unit. One extension asks another by importing a plain function.
import type { Chassis } from '@ovnkeeper/ovn';
import type { Desired, LinkRule, UnitKey } from '@ovnkeeper/revision-sync';
import type { Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import type { UnitKind } from '../resources/names.js';
import type { Reader } from '../resources/resources.js';
import type { Settings } from '../settings/index.js';
import type { OwnedTable } from './table.js';

export interface ModelOptions {
  db: Database;
  settings: Settings;
  /** The chassis that the southbound database has now. */
  chassis: () => readonly Chassis[];
  /** Where the southbound database has a gateway or external port. A rebuild places it there again. */
  placementOf?:
    | ((
        logicalPort: string,
      ) => { group: string | undefined; members: ReadonlyMap<string, number> } | undefined)
    | undefined;
  /** The last resort for a new DHCP row's DNS servers. Default: those in /etc/resolv.conf. */
  hostResolvers?: (() => Promise<readonly string[]>) | undefined;
}

/** What a projection may look at, besides its own records. */
export interface Facts extends Omit<Reader, 'sql'> {
  chassis: readonly Chassis[];
}

export interface Source extends Facts, Reader, Pick<ModelOptions, 'placementOf'> {
  /** The units that were asked for, of every kind. */
  scope: readonly UnitKey[] | 'all';
  hostResolvers(this: void): Promise<readonly string[]>;
  /** Calls `load` once for this snapshot, however many loaders need its result. */
  once<Result>(load: (source: Source) => Promise<Result>): Promise<Result>;
}

/** The units of one kind, as SQL has them. */
export interface Units {
  /** After a load of everything: the id of each. */
  ids(): Iterable<string>;
  /** Pure. A resource that is gone wants no rows. The model adds the revisions that are owed. */
  project(id: string): Desired;
}

export interface Extension {
  /** The rules of the tables that it writes, parents first. */
  tables: readonly OwnedTable[];
  links?: readonly LinkRule[];
  /** Bulk reads for each kind. One is called only if the scope has units of its kind. */
  loaders: { [Kind in UnitKind]?: (ids: Selection, source: Source) => Promise<Units> };
}

/** What a resource that is gone wants. */
export const nothing: Desired = { rows: [] };
