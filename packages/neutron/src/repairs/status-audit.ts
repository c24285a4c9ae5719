// Finds ports whose status disagrees with OVN. Changing a status also means telling Nova, which is the server's job.
import type { nb } from '@ovnkeeper/ovn';
import type { Observed } from '@ovnkeeper/revision-sync';
import { rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { deviceOwner, unitKey } from '../resources/names.js';
import { isBound, isMigrating, readPorts, type PortState } from '../resources/port-state.js';
import type { Finding, SqlPlan } from '../extension/sql-change.js';

export async function auditPortStatus(
  db: Database,
  observe: () => Promise<Observed>,
  portIds: Selection,
): Promise<SqlPlan> {
  const before = await observe();
  const ports = await rowsWhere(db.selectFrom('ports').select(['id', 'status']), 'id', portIds);
  const suspects = ports.filter((port) => disagrees(port, before)).map(({ id }) => id);
  if (suspects.length === 0) return { changes: [], findings: [] };

  // A second look at both sides drops the ports that were just then coming up or going down.
  const after = await observe();
  const wrong = (await readPorts(db, suspects)).filter((port) => disagrees(port, after) && followsOvn(port));
  return { changes: [], findings: wrong.map(describe) };
}

function disagrees({ id, status }: { id: string; status: string }, observed: Observed): boolean {
  const row = observed.find<nb.LogicalSwitchPort>('Logical_Switch_Port', id)?.row;
  // Without `up`, northd has not seen the port yet.
  if (row?.up === undefined) return false;
  return (status === 'ACTIVE') !== (row.up && row.enabled !== false);
}

/** Whether OVN alone decides the port's status. */
function followsOvn(port: PortState): boolean {
  if (isMigrating(port) || port.binding?.levels.some(({ driver }) => driver !== 'ovn')) return false;
  if (port.status === 'ACTIVE' || port.device_owner === deviceOwner.routerInterface) return true;
  // An unbound port, a virtual one for instance, stays DOWN. So does one that waits for another service.
  return isBound(port) && port.blocks.every((entity) => entity === 'L2');
}

function describe({ id, status }: PortState): Finding {
  const state = status === 'ACTIVE' ? 'down or disabled' : 'up';
  return {
    unit: unitKey('port', id),
    severity: 'warning',
    message: `its status is ${status}, but its switch port is ${state}`,
  };
}
