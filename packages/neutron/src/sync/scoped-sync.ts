// A sync for a job on a few units, which reads of OVN only what its plans ask for.
import type { Southbound } from '@ovnkeeper/ovn';
import type { Client, Replica, WaitOptions } from '@ovnkeeper/ovsdb';
import { monitoredColumns, Reconciler, type RevisionStore } from '@ovnkeeper/revision-sync';
import { inSnapshot } from '../db/transactions.js';
import type { ModelOptions } from '../extension/extension.js';
import { followPlacement, type PlacementOf } from '../projection/ha-groups/southbound-placement.js';
import { inferringBySample } from '../releases/sampled-signs.js';
import { findUnitsAhead, observedStamps } from '../resources/stamps.js';
import { sqlRevisionStore } from '../store/revisions.js';
import { revisionTypesOf } from './extensions.js';
import { neutronModel } from './neutron-model.js';
import type { Cloud } from './open-cloud.js';
import { selectedStamps } from './selected-stamps.js';

/** @internal */
export interface Connections extends Omit<Cloud, 'sync' | 'scoped'> {
  readonly sb: { readonly client: Client<Southbound> };
}

/**
 * Makes a cloud of open connections. It downloads NB only for work that needs all of it, and takes no journal.
 * `release` ends what it has come to follow, for connections that live on.
 * @internal
 */
export function withScopedSync<Given extends Connections>(
  cloud: Given,
  client: Client,
  { graceMs = cloud.settings.ovnkeeper.grace_period * 1000 } = {},
): Given & Cloud & { sync: Reconciler; release(): void } {
  const released = new AbortController();
  const wait: WaitOptions = { timeoutMs: cloud.settings.ovn.ovsdb_connection_timeout * 1000 };
  let placementOf: PlacementOf | undefined;
  const follow = async (): Promise<PlacementOf> =>
    (placementOf ??= await followPlacement(cloud.sb.client, { ...wait, until: released.signal }));
  const onDemand: ModelOptions['onDemand'] = {
    infer: inferringBySample(client),
    async placementFor({ retryAfter }) {
      if (placementOf || !retryAfter) return follow();
      const later = (): undefined => retryAfter(follow);
      const members: Required<Omit<PlacementOf, never>> = { formerUuid: later };
      return Object.assign(() => later(), members);
    },
  };
  const model = neutronModel({ ...cloud, onDemand });

  async function replica(): Promise<Replica> {
    const nb = await client.monitor(monitoredColumns(model, client.schema), wait);
    released.signal.addEventListener('abort', () => nb.close());
    return nb;
  }
  const revisions: RevisionStore = {
    ...sqlRevisionStore(cloud.db, revisionTypesOf(cloud)),
    suspects(observed) {
      const stamps = observed.retryAfter ? selectedStamps(client, model) : observedStamps(observed);
      return inSnapshot(cloud.db, (sql) => findUnitsAhead(sql, stamps));
    },
  };
  const sync = new Reconciler({ client, model, replica, revisions, graceMs });
  return { ...cloud, sync, scoped: { sync, infer: onDemand.infer }, release: () => released.abort() };
}
