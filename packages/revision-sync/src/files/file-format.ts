// What the stored formats share.
import { shareAcrossCopies } from '@ovnkeeper/ovsdb';

/** The file is not what it should be. Nothing was done with it. */
export class FileFormatError extends Error {
  static {
    shareAcrossCopies(this, 'revision-sync/FileFormatError');
  }

  override readonly name = 'FileFormatError';
}

/** No format comes near this. JSON.parse takes any depth, but what walks the value runs out of stack. */
const DEEPEST = 32;

/** Undefined if the text is not JSON, or is too deep. A byte order mark is ignored. */
export function parseJson(text: string): unknown {
  try {
    const json: unknown = JSON.parse(text.trim());
    return fitsIn(DEEPEST, json) ? json : undefined;
  } catch {
    return undefined;
  }
}

function fitsIn(depth: number, json: unknown): boolean {
  if (typeof json !== 'object' || json === null) return true;
  return depth > 0 && Object.values(json).every((member) => fitsIn(depth - 1, member));
}

export function checkHeader(
  json: unknown,
  expected: { format: string; version: number },
  path: string,
): void {
  const { format, version } = (json ?? {}) as { format?: unknown; version?: unknown };
  if (format !== expected.format || typeof version !== 'number') {
    throw new FileFormatError(`${path} is not an ${expected.format.replace('-', ' ')}, or it is damaged`);
  }
  if (version !== expected.version) {
    throw new FileFormatError(
      `${path} has format version ${version}; this release reads version ${expected.version}`,
    );
  }
}
