import { InvalidValue } from './errors.js';
import type { Option, Value } from './options.js';

const digits = String.raw`\d+(?:_\d+)*`;
const numberPatterns = {
  integer: new RegExp(`^[+-]?${digits}$`),
  float: new RegExp(`^[+-]?(?:${digits}(?:\\.(?:${digits})?)?|\\.${digits})(?:e[+-]?${digits})?$`, 'i'),
};

/** Gives text its option's type. Throws InvalidValue. */
export function convert(option: Option, text: string): Value {
  switch (option.type) {
    case 'string':
      if (option.choices && !option.choices.includes(text)) {
        throw new InvalidValue(`must be one of ${option.choices.map((choice) => `"${choice}"`).join(', ')}`);
      }
      return text;
    case 'boolean':
      return toBoolean(text);
    case 'integer':
    case 'float':
      return toNumber(text.trim(), option);
    case 'list':
      return toList(text, option.itemPattern);
    case 'multi':
      return [text];
    case 'dict':
      return toDict(text.trim());
  }
}

/** Writes a value as a file would hold it. */
export function formatValue(value: Value | null): string {
  if (value === undefined || value === null) return '';
  if (typeof value !== 'object') return String(value);
  if (Array.isArray(value)) return value.join(',');
  return Object.entries(value)
    .map(([key, item]) => `${key}:${item}`)
    .join(',');
}

function toBoolean(text: string): boolean {
  if (/^(true|yes|on|1)$/i.test(text)) return true;
  if (/^(false|no|off|0)$/i.test(text)) return false;
  throw new InvalidValue('must be true or false');
}

function toNumber(text: string, option: Extract<Option, { type: 'integer' | 'float' }>): number | undefined {
  if (text === '') return undefined;
  const { type, min = Number.MIN_SAFE_INTEGER, max = Number.MAX_SAFE_INTEGER } = option;
  if (!numberPatterns[type].test(text)) {
    throw new InvalidValue(type === 'integer' ? 'must be a whole number' : 'must be a number');
  }
  const value = Number(text.replaceAll('_', ''));
  if (value < min) throw new InvalidValue(`must be at least ${min}`);
  if (value > max) throw new InvalidValue(`must be at most ${max}`);
  return value;
}

function toList(text: string, itemPattern: string | undefined): string[] {
  const joined = text.trim().replace(/,+$/, '');
  const items = joined === '' ? [] : joined.split(',').map((item) => item.trim());
  if (itemPattern !== undefined && !items.every((item) => new RegExp(itemPattern).test(item))) {
    throw new InvalidValue(`must be a list whose items match ${itemPattern}`);
  }
  return items;
}

function toDict(text: string): Record<string, string> {
  const pairs = new Map<string, string>();
  let rest = text === '' ? undefined : text;
  while (rest !== undefined) {
    // A comma before the next colon belongs to the key, as it does for oslo.config.
    const match = /^([^:]*):([^,]*)(?:,(.*))?$/s.exec(rest);
    if (!match) throw new InvalidValue('must be "key:value" pairs with commas between them');
    const key = (match[1] ?? '').trim();
    if (key === '') throw new InvalidValue('must not have an empty key');
    if (pairs.has(key)) throw new InvalidValue('must not repeat a key');
    pairs.set(key, (match[2] ?? '').trim());
    rest = match[3];
  }
  return Object.fromEntries(pairs);
}
