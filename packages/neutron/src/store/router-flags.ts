import { chunks } from '../db/bulk.js';
import { sameText } from '../db/same-text.js';
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';

/** Upstream: `update_router_distributed_flag`. Only API users read the column. Says whether any was wrong. @internal */
export async function setRoutersDistributed(db: Database, isDistributed: boolean): Promise<boolean> {
  const distributed = Number(isDistributed);
  const isWrong = ['distributed', '!=', distributed] as const;
  const wrong = await db
    .selectFrom('router_extra_attributes')
    .select('router_id')
    .where(...isWrong)
    .limit(1)
    .execute();
  if (wrong.length === 0) return false;
  await inTransaction(db, (tx) =>
    tx
      .updateTable('router_extra_attributes')
      .set({ distributed })
      .where(...isWrong)
      .execute(),
  );
  return true;
}

/** Upstream: `create_router_extra_attributes_registers`. Zed makes that row only for a router with zone hints. @internal */
export async function addRouterAttributes(db: Database): Promise<number> {
  const routers = await db
    .selectFrom('routers')
    .leftJoin('router_extra_attributes as extra', 'extra.router_id', 'routers.id')
    .select('routers.id')
    .where('extra.router_id', 'is', null)
    .execute();
  for (const some of chunks(routers)) {
    const rows = some.map(({ id }) => ({ router_id: id, availability_zone_hints: '[]' }));
    await inTransaction(db, (tx) => tx.insertInto('router_extra_attributes').ignore().values(rows).execute());
  }
  return routers.length;
}

/** Upstream: `add_provider_resource_association_to_routers`. A router with a flavour is another driver's. @internal */
export async function addRouterProviders(db: Database): Promise<number> {
  const routers = await db
    .selectFrom('routers')
    .leftJoin('providerresourceassociations as provider', (join) =>
      join.on(sameText('provider.resource_id', 'routers.id')),
    )
    .select('routers.id')
    .where('provider.resource_id', 'is', null)
    .where('routers.flavor_id', 'is', null)
    .execute();
  for (const some of chunks(routers)) {
    const rows = some.map(({ id }) => ({ provider_name: 'ovn', resource_id: id }));
    await inTransaction(db, (tx) =>
      tx.insertInto('providerresourceassociations').ignore().values(rows).execute(),
    );
  }
  return routers.length;
}
