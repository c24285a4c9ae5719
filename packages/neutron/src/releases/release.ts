import type { Settings } from '../settings/index.js';
import type { Traits } from './traits.js';

type OptionGroup = 'ovn' | 'ovn_nb_global' | 'ovs';
export type OptionValues = { readonly [Group in OptionGroup]?: Partial<Settings[Group]> };
export type OptionName = {
  [Group in OptionGroup]: `${Group}.${keyof Settings[Group] & string}`;
}[OptionGroup];

/** What a version changed from the one before it. */
export interface Changes {
  /** No recorded cloud checks these facts. */
  readonly untested?: true;
  readonly traits?: Partial<Traits>;
  /** New defaults. While a release lacks an option, its default is how that release behaves. */
  readonly defaults?: OptionValues;
  readonly addsOptions?: readonly OptionName[];
  /** One-shot tasks of the maintenance worker, by their latest names. */
  readonly addsTasks?: readonly string[];
  readonly dropsTasks?: readonly string[];
}

/** A release's file. Its changes are those of its first version from the first version of the release before. */
export interface ReleaseFacts extends Changes {
  readonly name: string;
  /** Neutron's major version. */
  readonly major: number;
  /** The last of its migrations on alembic's expand branch. */
  readonly head: string;
  /** `table` or `table.column`, among those that are read. */
  readonly addsToSchema?: readonly string[];
  /** Point releases that changed something, oldest first. */
  readonly points?: Readonly<Record<`${number}.${number}.${number}`, Changes>>;
}

/** Versions of Neutron that behave alike. */
export interface Release {
  /** Such as `2025.1`. */
  readonly name: string;
  /** The first of the versions, such as `26.0.2`. */
  readonly version: string;
  readonly head: string;
  readonly isTested: boolean;
  /** Tables and columns that later releases added. */
  readonly lacksInSchema: readonly string[];
  readonly lacksOptions: readonly OptionName[];
  readonly defaults: OptionValues;
  readonly traits: Traits;
  /** The one-shot tasks of its maintenance worker. */
  readonly tasks: readonly string[];
}
