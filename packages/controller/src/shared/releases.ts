import { releasesOf, type Releases } from '@ovnkeeper/neutron';
import type { Context } from '../context.js';

/** Which releases of Neutron write to the cloud now. Ask again for each batch: an upgrade needs no restart. */
export async function currentReleases(context: Pick<Context, 'db' | 'settings' | 'sync'>): Promise<Releases> {
  return releasesOf(context, await context.sync.observe());
}
