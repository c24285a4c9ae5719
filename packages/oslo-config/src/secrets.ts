import { splitKey, type Option, type Options, type Values } from './options.js';
import { percentDecode } from './sql-url.js';

const mask = '****';
const queryPassword = /((?:^|[?&])\w*(?:password|passwd)=)([^&]*)/gi;

/** What may be shown of an option's text. Empty stays empty, so that a missing secret can be seen. */
export function maskText(text: string, secret: Option['secret']): string {
  if (!secret || text === '') return text;
  if (secret !== 'url') return mask;
  // Passwords may hold any sign, and a URL may list several servers: hide up to the last "@".
  const url = /^([\w+]+:\/\/)(?:([^:@/]*:)?(.*)@)?([^@]*)$/.exec(text);
  if (!url || text.includes('\n')) return mask;
  const [, scheme = '', user = '', credentials, rest = ''] = url;
  if (credentials === undefined) return /^[^/]*:(?!\d+(\/|,|$))/.test(rest) ? mask : scheme + maskQuery(rest);
  return /[?&]\w*(password|passwd)=/i.test(credentials) ? mask : `${scheme}${user}${mask}@${maskQuery(rest)}`;
}

function maskQuery(text: string): string {
  return text.replace(queryPassword, `$1${mask}`);
}

/** Every secret among the values, for a logger to redact. Passwords in URLs come encoded and decoded. */
export function secretsIn<O extends Options>(options: O, values: Values<O>): string[] {
  const groups = values as Record<string, Record<string, unknown> | undefined>;
  const secrets = Object.entries(options).flatMap(([key, { secret }]) => {
    const { group, name } = splitKey(key);
    // A lazy option that is broken has a getter, which throws, in place of a value.
    const value: unknown = Object.getOwnPropertyDescriptor(groups[group] ?? {}, name)?.value;
    if (!secret || typeof value !== 'string') return [];
    return secret === 'url' ? passwordsIn(value) : [value];
  });
  return [...new Set(secrets)].filter((secret) => secret !== '');
}

function passwordsIn(url: string): string[] {
  const matches = [...url.matchAll(/(:\/\/|,)[^:/,@]*:(?!\d+,)([^@]*)@/g), ...url.matchAll(queryPassword)];
  return matches.flatMap(([, , password = '']) => [password, percentDecode(password)]);
}
