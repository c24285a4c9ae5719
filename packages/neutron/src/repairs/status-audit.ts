// Finds the ports whose status the server would change. That also means telling Nova, so here they are only reported.
import type { nb, Southbound } from '@ovnkeeper/ovn';
import type { Client, Where } from '@ovnkeeper/ovsdb';
import type { Reconciler } from '@ovnkeeper/revision-sync';
import { rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import type { Finding, SqlPlan } from '../extension/sql-change.js';
import { requestedHost } from '../resources/active-binding.js';
import { unitKey } from '../resources/names.js';
import { readPorts, type PortState } from '../resources/port-state.js';
import { evidenceIn, isLive, statusEdit } from '../resources/port-status.js';
import type { Settings } from '../settings/index.js';

type SwitchPort = nb.LogicalSwitchPort | undefined;

/** Each is a scan for the server. */
const MOST_ASKED_BY_NAME = 10;

interface AuditOptions {
  db: Database;
  settings: Settings;
  look: Reconciler['examine'];
  sb?: { client: Client<Southbound> } | undefined;
}

export async function auditPortStatus(
  { db, settings, look, sb }: AuditOptions,
  portIds: Selection,
): Promise<SqlPlan> {
  const ports = await rowsWhere(db.selectFrom('ports').select(['id', 'status']), 'id', portIds);
  const rowsOf = (some: readonly { id: string }[], anew: boolean): Promise<Map<string, SwitchPort>> =>
    look(
      (observed) =>
        new Map(
          some.map(({ id }) => [id, observed.find<nb.LogicalSwitchPort>('Logical_Switch_Port', id)?.row]),
        ),
      { anew },
    );
  let rows = await rowsOf(ports, false);
  const rowOf = (id: string): SwitchPort => rows.get(id);
  const suspects = ports.filter(({ id, status }) => {
    const row = rowOf(id);
    return row && status !== (isLive(row) ? 'ACTIVE' : 'DOWN');
  });
  if (suspects.length === 0) return { changes: [], findings: [] };

  // A second look at both sides drops the ports that were just then coming up or going down.
  const states = await readPorts(
    db,
    suspects.map(({ id }) => id),
    (id) => requestedHost(rowOf(id)),
  );
  rows = await rowsOf(suspects, true);
  const faultOf = (port: PortState, heldBy?: string[]): Finding | [] => {
    const evidence = evidenceIn(rowOf(port.id), settings, { flip: undefined, heldBy });
    if (!evidence || (statusEdit(port, evidence)?.status ?? port.status) === port.status) return [];
    const message = `its status is ${port.status}, but its switch port is ${evidence.live ? 'up' : 'down or disabled'}`;
    return { unit: unitKey('port', port.id), severity: 'warning', message };
  };
  // Knowing the holder can only clear a port, so a healthy cloud is spared that read.
  const findings = states.flatMap((port) => faultOf(port));
  if (!sb || findings.length === 0) return { changes: [], findings };
  const holders = await readHolders(
    sb.client,
    states.map(({ id }) => id),
  );
  return { changes: [], findings: states.flatMap((port) => faultOf(port, holders.get(port.id))) };
}

/** By port: the name and hostname of the chassis that has claimed it. */
async function readHolders(
  client: Client<Southbound>,
  portIds: readonly string[],
): Promise<Map<string, string[] | undefined>> {
  const transaction = client.transaction();
  const chassis = transaction.select('Chassis', [], ['name', 'hostname']);
  const wheres: Where<Southbound['Port_Binding']>[] =
    portIds.length > MOST_ASKED_BY_NAME ? [[]] : portIds.map((id) => [['logical_port', '==', id]]);
  const selections = wheres.map((where) =>
    transaction.select('Port_Binding', where, ['logical_port', 'chassis']),
  );
  await transaction.commit();
  const names = new Map(chassis.rows.map((row) => [row._uuid, [row.name, row.hostname]]));
  const bindings = selections.flatMap(({ rows }) => rows);
  return new Map(bindings.map((row) => [row.logical_port, row.chassis && names.get(row.chassis)]));
}
