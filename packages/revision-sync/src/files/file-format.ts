// What the stored formats share.
import { shareAcrossCopies } from '@ovnkeeper/ovsdb';

/** The file is not what it should be. Nothing was done with it. */
export class FileFormatError extends Error {
  static {
    shareAcrossCopies(this, 'revision-sync/FileFormatError');
  }

  override readonly name = 'FileFormatError';
}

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
