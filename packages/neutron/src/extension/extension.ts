// An area is a folder that defines some kinds of unit. One area asks another by importing a plain function.
import type { Chassis } from '@ovnkeeper/ovn';
import type { Desired, LinkRule, Observed, TableRule } from '@ovnkeeper/revision-sync';
import type { Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import type { HaGroups } from '../projection/ha-groups/ha-groups.js';
import type { Settings } from '../settings/index.js';
import type { Resources } from '../resources/resources.js';
import type { UnitKind } from '../resources/names.js';

/** What a projection may look at, besides its own records. */
export interface Facts {
  settings: Settings;
  chassis: readonly Chassis[];
  observed: Observed;
  resources: Resources;
  haGroups: HaGroups;
}

export interface Source extends Facts {
  /** The snapshot. It is closed before anything is projected. */
  sql: Database;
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
  tables: Readonly<Record<string, TableRule>>;
  links?: readonly LinkRule[];
  /** Bulk reads for each kind. One is called only if the scope has units of its kind. */
  loaders: { [Kind in UnitKind]?: (ids: Selection, source: Source) => Promise<Units> };
}

/** What a resource that is gone wants. */
export const nothing: Desired = { rows: [] };
