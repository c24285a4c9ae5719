import { convert, formatValue } from './convert.js';
import { ConfigError, InvalidValue, type Origin } from './errors.js';
import { foldSection } from './ini.js';
import { optionLabel, splitKey, type Option, type Options, type Value } from './options.js';
import { swallowedAssignment, trailingComment } from './slips.js';
import { findRawValues, type RawValue, type Sources } from './sources.js';

export interface Resolved {
  readonly value: Value;
  readonly origin: Origin;
  /** A secret may have got into the value by substitution, or by an indented line. */
  readonly borrowsSecret: boolean;
}

const reference = /\$(?:\$|([_a-z][._a-z0-9]*)|\{([_a-z][._a-z0-9]*)\})/gi;

/** In all, for one option. Values that each refer twice to the next would otherwise take for ever. */
const MOST_SUBSTITUTIONS = 250;

/** Finds, substitutes and converts values. */
export class Resolver {
  readonly #options: Options;
  readonly #sources: Sources;
  readonly #resolving = new Set<string>();
  #substitutions = 0;

  constructor(options: Options, sources: Sources) {
    this.#options = options;
    this.#sources = sources;
  }

  resolve(key: string): Resolved {
    // A `$name` may refer to an option of upstream's that is not defined here. It is then plain text.
    const option = this.#options[key] ?? { type: 'string', secret: true };
    if (this.#resolving.size === 0) this.#substitutions = 0;
    this.#resolving.add(key);
    try {
      return this.#resolve(key, option);
    } finally {
      this.#resolving.delete(key);
    }
  }

  #resolve(key: string, option: Option): Resolved {
    const { group, name } = splitKey(key);
    const redirect = option.sectionOption && this.resolve(`${group}.${option.sectionOption}`).value;
    const section = redirect ? foldSection(formatValue(redirect)) : group;
    const raws = findRawValues(this.#sources, section, name, option.deprecatedNames);
    const read = (raw: RawValue): Resolved => this.#read(raw, option, `${section}.${name}`);

    const last = raws.at(-1);
    if (!last) {
      const origin: Origin = { kind: 'default' };
      return typeof option.default === 'string'
        ? read({ text: option.default, origin })
        : { value: option.default ?? undefined, origin, borrowsSecret: false };
    }
    if (option.type !== 'multi') return read(last);
    const all = raws.map(read);
    return {
      value: all.map(({ value }) => formatValue(value)),
      origin: last.origin,
      borrowsSecret: all.some(({ borrowsSecret }) => borrowsSecret),
    };
  }

  #read({ text, origin }: RawValue, option: Option, key: string): Resolved {
    let borrowsSecret = swallowedAssignment.test(text);
    const quotable = !option.secret && !borrowsSecret;
    const substitute = (_: string, bare?: string, braced?: string): string => {
      const name = bare ?? braced;
      if (name === undefined) return '$';
      if (++this.#substitutions > MOST_SUBSTITUTIONS)
        throw new InvalidValue(
          `is part of a value that takes more than ${MOST_SUBSTITUTIONS} substitutions of a "$name"`,
        );
      const target = this.#findReferenced(name, splitKey(key).group);
      const resolved = this.resolve(target);
      const definition = this.#options[target];
      borrowsSecret ||= resolved.borrowsSecret || !definition || Boolean(definition.secret);
      return pythonText(resolved.value);
    };

    try {
      const substituted = text.replaceAll('\\$', () => '$$').replace(reference, substitute);
      return { value: convert(option, substituted), origin, borrowsSecret };
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      const found = quotable ? ` (found ${JSON.stringify(text)})` : '';
      throw new ConfigError(`${optionLabel(key)} ${error.message}${found}${hintFor(text)}`, { origin });
    }
  }

  #findReferenced(name: string, ownGroup: string): string {
    const candidates = name.includes('.') ? [name] : [`${ownGroup}.${name}`, `DEFAULT.${name}`];
    const spelt = name.startsWith('DEFAULT.') ? [] : candidates.map(foldKey);
    const key = spelt.find((each) => each in this.#options) ?? spelt.find((each) => this.#isSet(each));
    if (key === undefined) {
      throw new InvalidValue('has a "$name" that is no option; write "$$" for a dollar sign');
    }
    if (this.#resolving.has(key)) throw new InvalidValue('refers to itself through a "$name"');
    return key;
  }

  #isSet(key: string): boolean {
    const { group, name } = splitKey(key);
    return findRawValues(this.#sources, group, name).length > 0;
  }
}

function foldKey(key: string): string {
  const { group, name } = splitKey(key);
  return `${foldSection(group)}.${name}`;
}

function pythonText(value: Value): string {
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  return formatValue(value);
}

function hintFor(text: string): string {
  if (swallowedAssignment.test(text)) return '; the indented line below it is part of its value';
  return trailingComment.test(text) ? '; a comment needs a line of its own' : '';
}
