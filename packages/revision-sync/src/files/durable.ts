// Writes that survive a full disk or a power cut.
import { randomUUID } from 'node:crypto';
import { open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

/** Afterwards the file holds all of the new text, or still all of the old. */
export async function replaceFile(path: string, text: string): Promise<void> {
  const present = await stat(path).catch(() => undefined);
  // A pipe or a device has nothing to lose, and must not be replaced.
  if (present && !present.isFile()) return writeFile(path, text);

  const target = present ? await realpath(path) : path;
  const draft = join(dirname(target), `.${randomUUID()}.tmp`);
  try {
    await writeFile(draft, text, { flag: 'wx', mode: present?.mode ?? 0o600, flush: true });
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  await syncFolder(dirname(target));
}

/** A new file survives a power cut only once its name is on disk too. Not every file system offers that. */
export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path).catch(() => undefined);
  await folder?.sync().catch(() => {});
  await folder?.close();
}
