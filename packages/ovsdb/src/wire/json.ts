// JSON with exact 64-bit integers. On its way through the built-in parser or printer, one that is too
// large for a number is wrapped as {"$int64":"digits"}. That text cannot occur inside a JSON string,
// where its quotes would be escaped.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^-?[1-9]\d{15,18}$/;
const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
const WRAPPED = /\{"\$int64":"(-?\d+)"\}/g;

/** The fewest digits that an integer can have and still be rounded by `JSON.parse`. */
export const UNSAFE_DIGITS = 16;
const LONG_DIGIT_RUN = /[[,:\s]-?\d{16}|^-?\d{16}/;

export function parseExactly(text: string): unknown {
  if (!LONG_DIGIT_RUN.test(text)) return JSON.parse(text);
  const wrapped = text.replace(STRING_OR_NUMBER, (token) => {
    if (!LONG_INTEGER.test(token) || Number.isSafeInteger(Number(token))) return token;
    return `{"$int64":"${token}"}`;
  });
  return JSON.parse(wrapped, (_key, value: { $int64?: string } | null) =>
    value?.$int64 === undefined ? value : BigInt(value.$int64),
  );
}

/** Stands for a bigint in what is given to `stringifyExactly`. */
export function wrapInteger(value: bigint): unknown {
  return Number.isSafeInteger(Number(value)) ? Number(value) : { $int64: String(value) };
}

/** For what `parseExactly` gave, and is to be sent back. */
export function wrapIntegers(json: JsonObject): JsonObject {
  const text = JSON.stringify(json, (_key, item: unknown) =>
    typeof item === 'bigint' ? wrapInteger(item) : item,
  );
  return JSON.parse(text) as JsonObject;
}

export function stringifyExactly(json: unknown): string {
  const text = JSON.stringify(json);
  return text.includes('$int64') ? text.replace(WRAPPED, '$1') : text;
}

export type JsonObject = Record<string, unknown>;

export function isObject(json: unknown): json is JsonObject {
  return typeof json === 'object' && json !== null && !Array.isArray(json);
}

/** @internal */
export function isUuid(json: unknown): json is string {
  return typeof json === 'string' && UUID.test(json);
}

/** A short, printable form of any value, for error messages. */
export function excerpt(value: unknown): string {
  let text: string | undefined;
  try {
    text = JSON.stringify(value, (_key, item: unknown) => (typeof item === 'bigint' ? String(item) : item));
  } catch {
    return 'a value that is circular or nested too deeply';
  }
  if (text === undefined || typeof value === 'number') return String(value);
  return text.length > 200 ? `${text.slice(0, 200)}...` : text;
}
