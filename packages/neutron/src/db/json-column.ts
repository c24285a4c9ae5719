// Neutron keeps some objects as JSON in text columns.

export type JsonObject = Readonly<Record<string, unknown>>;

/** Neutron too reads an empty or damaged text as an empty object. */
export function fromJsonColumn(text: string | null): JsonObject {
  try {
    const value: unknown = text ? JSON.parse(text) : {};
    return typeof value === 'object' && value !== null ? (value as JsonObject) : {};
  } catch {
    return {};
  }
}

/** JSON as Python writes it: spaces after separators, and only ASCII, which the column can always hold. */
export function toJsonColumn(value: object): string {
  if (Object.keys(value).length === 0) return '';
  return JSON.stringify(value, null, 1)
    .replace(/,\n */g, ', ')
    .replace(/\n */g, '')
    .replace(/[\u007f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
