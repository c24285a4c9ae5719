// What the stored formats share.
import * as v from 'valibot';
import type { Json } from './plan.js';

/** The file is not what it should be. Nothing was done with it. */
export class FileFormatError extends Error {
  override readonly name = 'FileFormatError';
}

export const jsonSchema = v.custom<Json>((value) => value !== undefined);

/** Undefined if the text is not JSON. A byte order mark is ignored. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text.trim());
  } catch {
    return undefined;
  }
}

export function checkHeader(
  json: unknown,
  expected: { format: string; version: number },
  path: string,
): void {
  if (!v.is(v.object({ format: v.literal(expected.format), version: v.number() }), json)) {
    throw new FileFormatError(`${path} is not an ${expected.format.replace('-', ' ')}, or it is damaged`);
  }
  if (json.version !== expected.version) {
    throw new FileFormatError(
      `${path} has format version ${json.version}; this release reads version ${expected.version}`,
    );
  }
}
