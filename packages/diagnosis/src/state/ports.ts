// Ports as SQL, the northbound and the southbound database have them.
import { readPorts, rowsWhere, type PortState } from '@ovnkeeper/neutron';
import type { nb, sb } from '@ovnkeeper/ovn';
import type { Sources } from './inspector.js';
import { equalTo, readRows } from './read-rows.js';

/** @internal */
export const portColumns = {
  Logical_Switch_Port: ['name', 'type', 'up', 'enabled', 'options'],
  Port_Binding: ['logical_port', 'chassis'],
} as const;

export type SwitchPort = Pick<nb.LogicalSwitchPort, (typeof portColumns.Logical_Switch_Port)[number]>;
export type Binding = Pick<sb.PortBinding, (typeof portColumns.Port_Binding)[number]>;

export interface OvnPorts {
  switchPorts: ReadonlyMap<string, SwitchPort>;
  bindings: ReadonlyMap<string, Binding>;
}

export interface SeenPort {
  name: string;
  state: PortState;
  switchPort: SwitchPort | undefined;
  binding: Binding | undefined;
}

export async function readOvnPorts(sources: Sources, ids: readonly string[] | 'all'): Promise<OvnPorts> {
  const held = ids === 'all' ? sources.replicas : undefined;
  const named = <Column extends string>(column: Column): [Column, '==', string][] | undefined =>
    ids === 'all' ? undefined : equalTo(column, ids);
  const switchPorts =
    held?.nb.rows('Logical_Switch_Port') ??
    (await readRows(
      await sources.nb(),
      'Logical_Switch_Port',
      portColumns.Logical_Switch_Port,
      named('name'),
    ));
  const bindings =
    held?.sb.rows('Port_Binding') ??
    (await readRows(await sources.sb(), 'Port_Binding', portColumns.Port_Binding, named('logical_port')));
  return {
    switchPorts: new Map(switchPorts.map((row) => [row.name, row])),
    bindings: new Map(bindings.map((row) => [row.logical_port, row])),
  };
}

/** Ports that SQL lacks are left out. */
export async function seePorts(sources: Sources, ids: readonly string[]): Promise<SeenPort[]> {
  const { switchPorts, bindings } = await readOvnPorts(sources, ids);
  const db = await sources.db();
  const names = await rowsWhere(db.selectFrom('ports').select(['id', 'name']), 'id', ids);
  const nameOf = new Map(names.map(({ id, name }) => [id, name]));
  const states = await readPorts(db, ids, (id) => requestedHosts(switchPorts.get(id))[0]);
  return states.map((state) => ({
    name: nameOf.get(state.id) ?? '',
    state,
    switchPort: switchPorts.get(state.id),
    binding: bindings.get(state.id),
  }));
}

export function requestedHosts(row: SwitchPort | undefined): string[] {
  return row?.options['requested-chassis']?.split(',') ?? [];
}
