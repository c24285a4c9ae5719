// The one way into the model, for Neutron's own resources too.
import type { Options } from '@ovnkeeper/oslo-config';
import type { Chassis } from '@ovnkeeper/ovn';
import type { Desired, DesiredRow, LinkRule, Observed, UnitKey } from '@ovnkeeper/revision-sync';
import type { Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import type { Reader } from '../resources/resources.js';
import type { Settings } from '../settings/index.js';
import type { Finding } from './sql-change.js';
import type { OwnedFields, OwnedTable } from './table.js';
import type { Infer } from '../releases/sampled-signs.js';

export interface ModelOptions {
  db: Database;
  settings: Settings;
  /** The chassis that the southbound database has now. */
  chassis: () => readonly Chassis[];
  /** Further kinds of unit, beside Neutron's own. */
  extensions?: readonly Extension[] | undefined;
  /** Where the southbound database has a gateway or external port. A rebuild places it there again. */
  placementOf?:
    | (((
        logicalPort: string,
      ) =>
        | { group: string | undefined; members: ReadonlyMap<string, number>; mac?: string | undefined }
        | undefined) & {
        /** The UUID that the switch or router of this name had. With it, northd keeps the datapath and its tunnel keys. */
        formerUuid?: (name: string) => string | undefined;
      })
    | undefined;
  /** @internal For a reconciler that fetches rows on demand. It stands in for `placementOf`. */
  onDemand?:
    { infer: Infer; placementFor(observed: Observed): Promise<ModelOptions['placementOf']> } | undefined;
  /** The last resort for a new DHCP row's DNS servers. Default: those in /etc/resolv.conf. */
  hostResolvers?: (() => Promise<readonly string[]>) | undefined;
}

/** What a projection may look at, besides its own records. */
export interface Facts extends Omit<Reader, 'sql'>, Pick<ModelOptions, 'placementOf'> {
  chassis: readonly Chassis[];
}

export interface Source extends Facts, Reader {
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

export interface Kind {
  /** The kind that it follows in the order of creation. A unit refers only to rows of earlier kinds. Default: the last. */
  after?: string;
  /** Values of `ovn_revision_numbers.resource_type` whose rows name units of this kind, for the revision loop. */
  revisionTypes?: readonly string[];
  /** Turns an id as a person types it into the unit's. Default: as it is typed. */
  parseId?(this: void, text: string): string;
  /** Reads in bulk. It is called only if the scope has units of this kind. */
  load(this: void, ids: Selection, source: Source): Promise<Units>;
}

/** What an extension adds to a unit of another's kind. */
export interface Addition extends Partial<Pick<Desired, 'rows' | 'related' | 'needs' | 'warnings'>> {
  /** Memberships, and values of the extension's `fields`, for rows that the unit has. */
  amends?: readonly (Pick<DesiredRow, 'table' | 'key' | 'memberOf'> & Partial<Pick<DesiredRow, 'values'>>)[];
}

export interface Check {
  /** Names the check if it fails. */
  id: string;
  run(
    cloud: Pick<ModelOptions, 'db' | 'settings' | 'chassis'> & { observed: Observed; scope: Source['scope'] },
  ): Promise<readonly Finding[]>;
}

/** If any of its functions throws, its own kinds are blocked and its rows stay. Nothing else is held up. */
export interface Extension {
  name: string;
  /** While it is off, its rows are another owner's, and stay. Default: on. */
  enabled?(settings: Settings): boolean;
  /** Its own options, which `loadSettings` reads and `optionsOf` gives back. */
  options?: Options;
  /** The SQL tables that it reads beyond those of `Database`. A snapshot holds no others. */
  sqlTables?: readonly string[];
  /** The tables in which it owns rows. Several extensions may share one. */
  tables?: readonly OwnedTable[];
  /** The fields that it owns in Neutron's rows. Its `additions` give their values. */
  fields?: readonly OwnedFields[];
  /** Sets of references. An element belongs to its member's unit, so a port joins a group through `additions`. */
  links?: readonly LinkRule[];
  kinds?: Readonly<Record<string, Kind>>;
  /** By kind: a bulk read, which returns a pure function of a unit's id. */
  additions?: Readonly<
    Record<string, (ids: Selection, source: Source) => Promise<(id: string) => Addition | undefined>>
  >;
  /** The units that a sync of these must take in too, since they hold the other end of a link. */
  widen?(this: void, units: readonly UnitKey[], db: Database): Promise<readonly UnitKey[]>;
  /** Every audit and repair runs them. They write nothing. */
  checks?: readonly Check[];
}

/** What a resource that is gone wants. */
export const nothing: Desired = { rows: [] };
