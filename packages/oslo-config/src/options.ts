interface Common {
  /** One or two sentences, for `--help` and the sample file. */
  readonly help?: string;
  /** Never shown. With `'url'`, only the credentials inside the value are hidden. */
  readonly secret?: boolean | 'url';
  readonly deprecatedNames?: readonly string[];
  /** Flag spellings, without dashes in front, beside the `<group>-<option>` that all groups but DEFAULT get. */
  readonly flags?: readonly string[];
  /** Accepted so that existing files and command lines keep working, but left out of `values()`. */
  readonly ignored?: boolean;
  /** A bad value lets `values()` succeed, and throws when it is read: not every command needs this option. */
  readonly lazy?: boolean;
  /** Another option of the group. When set, it names the section that this option is read from. */
  readonly sectionOption?: string;
  /** Stands in the sample file for a default that depends on the machine. */
  readonly sampleDefault?: string;
}

interface Typed<Type extends string, Default> extends Common {
  readonly type: Type;
  /** Before substitution. Null or absent means unset. */
  readonly default?: Default | null;
}

export type Option =
  | (Typed<'string', string> & { readonly choices?: readonly string[] })
  | Typed<'boolean', boolean>
  | (Typed<'integer' | 'float', number> & { readonly min?: number; readonly max?: number })
  | (Typed<'list', readonly string[]> & { readonly itemPattern?: string })
  | Typed<'multi', readonly string[]>
  | Typed<'dict', Readonly<Record<string, string>>>;

/** Definitions by `group.name`. Groups are in lower case, except `DEFAULT`. */
export type Options = Readonly<Record<string, Option>>;

interface ValueTypes {
  string: string;
  boolean: boolean;
  integer: number;
  float: number;
  list: readonly string[];
  multi: readonly string[];
  dict: Readonly<Record<string, string>>;
}

export type Value = ValueTypes[keyof ValueTypes] | undefined;

/** An option without a default may be unset. */
export type ValueOf<O extends Option> =
  | (O extends { choices: readonly (infer Choice)[] } ? Choice : ValueTypes[O['type']])
  | (O extends { default: NonNullable<unknown> } ? never : undefined);

type GroupOf<Key> = Key extends `${infer Group}.${string}` ? Group : never;

/** Every value by group and name: `values.ovn.dns_servers`. */
export type Values<O extends Options> = {
  readonly [Group in GroupOf<keyof O>]: {
    readonly [
      Key in keyof O as O[Key] extends { ignored: true }
        ? never
        : Key extends `${Group}.${infer Name}`
          ? Name
          : never
    ]: ValueOf<O[Key]>;
  };
};

export type InGroup<Group extends string, O extends Options> = {
  readonly [Name in keyof O & string as `${Group}.${Name}`]: O[Name];
};

/** Puts the group in front of each name: `inGroup('ovn', { dns_servers })` defines `ovn.dns_servers`. */
export function inGroup<Group extends string, const O extends Options>(
  group: Group,
  options: O,
): InGroup<Group, O> {
  const entries = Object.entries(options).map(([name, option]) => [`${group}.${name}`, option]);
  return Object.fromEntries(entries) as InGroup<Group, O>;
}

export function splitKey(key: string): { group: string; name: string } {
  const dot = key.indexOf('.');
  return { group: key.slice(0, dot), name: key.slice(dot + 1) };
}

/** `[ovn] dns_servers`, as messages name an option. */
export function optionLabel(key: string): string {
  const { group, name } = splitKey(key);
  return `[${group}] ${name}`;
}
