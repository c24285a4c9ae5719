import type { DatabaseSchema, Replica } from '@ovnkeeper/ovsdb';
import {
  defineModel,
  monitoredColumns,
  type Reconciler,
  type ReconcilerOptions,
} from '@ovnkeeper/revision-sync';
import type { BaseContext, BaseController } from './controller.js';
import { reconcilerFor } from './dry-run.js';
import { reconcileUnits } from './reconcile-units.js';

export interface ModelControllerOptions<Name extends string> extends Pick<
  BaseController,
  'name' | 'runsOn' | 'lock' | 'sweepIntervalMs' | 'batchSize' | 'timeoutMs'
> {
  /** The name under which the runtime has the model's database. */
  database: Name;
  /** For the `Reconciler`. By default the source has no revisions and no other writer to wait for. */
  reconciler?: Partial<Omit<ReconcilerOptions, 'client' | 'replica' | 'model'>>;
}

/**
 * A controller whose keys are a model's units. A changed row queues its unit, and each sweep plans everything.
 * When the source changes, call the runtime's `enqueue` or `sweep`.
 */
export function modelController<const Name extends string>(
  given: Parameters<typeof defineModel>[0],
  { database, reconciler, ...controller }: ModelControllerOptions<Name>,
): BaseController & { readonly columns: Record<Name, (schema: DatabaseSchema) => object> } {
  const model = defineModel({ ...given, load: (...asked) => given.load(...asked) });
  const columns = (schema: DatabaseSchema): object => monitoredColumns(model, schema);
  let sync: Reconciler;
  return {
    ...controller,
    columns: { [database]: columns } as Record<Name, typeof columns>,
    watch(context, enqueue) {
      const replica = (context as BaseContext & Record<Name, Replica>)[database] as Replica;
      sync = reconcilerFor(context, { graceMs: 0, ...reconciler, client: replica.client, replica, model });
      replica.onUpdate((changes) => {
        for (const { table, row, previous } of changes) {
          for (const version of previous ? [previous, row] : [row]) {
            // A row whose unit only its parent can tell is left to the sweep.
            const unit = model.tables[table]?.unit(version as never, undefined);
            if (unit) enqueue(unit);
          }
        }
      });
    },
    async keys() {
      const plan = await sync.plan('all');
      // Each server's share of the deletions might pass the brake, where the whole does not.
      await sync.refuseMassDeletion(plan);
      return plan.units.map(({ unit }) => unit);
    },
    reconcile: (keys, turn) => reconcileUnits(keys, { ...turn, sync }),
    notReady: () => sync.brake.holding,
  };
}
