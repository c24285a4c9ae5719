import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const repositoryRoot = fileURLToPath(new URL('../../../../', import.meta.url));

export function fixture(path: string): string {
  return join(repositoryRoot, 'fixtures', path);
}

/** One of the project's commands, such as `ovnkeeper-sync`. The install check points it at an installed copy. */
export function bin(name: string): string {
  return join(process.env.OVNKEEPER_BIN_DIR ?? join(repositoryRoot, 'node_modules/.bin'), name);
}
