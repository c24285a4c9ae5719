import { existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { Sandbox } from '@ovnkeeper/testing';
import { peerCache, withoutReference } from './peers.js';
import { startReference } from './reference.js';

/** The folder of a recorded cloud of about so many ports, which upstream makes once. Undefined without upstream. */
export async function largeCloud(ports: number): Promise<string | undefined> {
  const folder = join(peerCache, `cloud-${ports}`);
  if (existsSync(folder)) return folder;
  if (withoutReference) return undefined;
  const sandbox = new Sandbox();
  try {
    const reference = await startReference(sandbox);
    await reference.script('large-cloud.py', String(ports));
    await reference.run('dump', `${folder}.part`);
    renameSync(`${folder}.part`, folder);
    return folder;
  } finally {
    await sandbox.stop();
  }
}
