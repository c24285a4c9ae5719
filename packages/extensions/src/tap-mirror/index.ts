// The tap mirrors of tap-as-a-service. Upstream's rows are those of `create_tap_mirror_postcommit`.
import { isIP } from 'node:net';
import {
  byKind,
  foreignPlugins,
  groupBy,
  hasForeignMarks,
  idsOfKind,
  named,
  ownTable,
  rowsWhere,
  type Database,
  type Extension,
  type Selection,
  type Source,
} from '@ovnkeeper/neutron';
import { ref, type Desired, type DesiredRow, type UnitKey } from '@ovnkeeper/revision-sync';
import { sql } from 'kysely';
import { checkVersion, isIgnored, pluginOptions, usesOvnDriver } from '../plugin.js';

interface TapMirror {
  id: string;
  name: string | null;
  port_id: string;
  /** JSON: the tunnel's id for each of IN, OUT and BOTH. */
  directions: string;
  remote_ip: string | null;
  mirror_type: string;
}

const NAME = 'tapmirror';
/** The heads of its migrations since it gained mirrors. */
const VERSIONS = ['bac61f603e39', 'f8f1f10ebaf9'];
const FILTERS = new Map<string, 'to-lport' | 'from-lport' | 'both'>([
  ['IN', 'to-lport'],
  ['OUT', 'from-lport'],
  ['BOTH', 'both'],
]);

/** A row has no marker, and its name holds only the start of the mirror's id. So that is the unit's id. */
const shortId = (id: string): string => id.slice(0, 6).toLowerCase();
const unitOf = ({ id }: TapMirror): UnitKey => `tapMirror:${shortId(id)}`;

const mirrors = ownTable('Mirror', {
  key: (row) => row.name,
  unit(row) {
    const [, id] = /^tm_(?:in|out|both)_([\da-f]{6})$/.exec(row.name) ?? [];
    return id && !hasForeignMarks(row) ? `tapMirror:${id}` : undefined;
  },
  placesOfKey: named,
  placesOfUnit: byKind({ tapMirror: (id) => named(`tm_in_${id}`, `tm_out_${id}`, `tm_both_${id}`) }),
  columns: ['name', 'filter', 'sink', 'type', 'index'],
});

export const tapMirror: Extension = {
  name: NAME,
  sqlTables: ['alembic_version_taas', 'tap_mirrors'],
  enabled: (settings) =>
    foreignPlugins(settings).includes(NAME) && !isIgnored(settings, NAME) && usesOvnDriver(settings, 'TAAS'),
  options: pluginOptions,
  tables: [mirrors],
  links: [{ table: 'Logical_Switch_Port', column: 'mirror_rules' }],
  kinds: {
    tapMirror: {
      after: 'port',
      parseId: shortId,
      async load(ids, source) {
        const found = await readMirrors(source.sql, 'short_id', ids);
        await source.resources.loadPorts(found.map((mirror) => mirror.port_id));
        const byId = groupBy(found, ({ id }) => shortId(id));
        return { ids: () => byId.keys(), project: (id) => project(byId.get(id) ?? [], source) };
      },
    },
  },
  additions: {
    async port(ids, source) {
      const found = await readMirrors(source.sql, 'port_id', ids === 'all' ? [] : ids);
      const byPort = groupBy(found, (mirror) => mirror.port_id);
      return (portId) => ({ related: () => byPort.get(portId)?.map(unitOf) ?? [] });
    },
  },
  widen: async (units, db) => (await readMirrors(db, 'port_id', idsOfKind(units, 'port'))).map(unitOf),
};

async function readMirrors(db: Database, by: 'short_id' | 'port_id', ids: Selection): Promise<TapMirror[]> {
  await checkVersion(db, 'alembic_version_taas', VERSIONS);
  const all = db
    .withTables<{ tap_mirrors: TapMirror }>()
    .selectFrom('tap_mirrors')
    .select(['id', 'name', 'port_id', 'directions', 'remote_ip', 'mirror_type'])
    .select(sql<string>`left(id, 6)`.as('short_id'));
  return rowsWhere(db.selectFrom(all.as('mirrors')).selectAll(), by, ids);
}

function project(sharing: readonly TapMirror[], { resources, observed }: Source): Desired {
  // The table has no foreign key, and a floating IP's port is not in OVN.
  const hasPort = ({ port_id }: TapMirror): boolean =>
    ![undefined, 'network:floatingip'].includes(resources.ports.get(port_id)?.deviceOwner);
  const usable = sharing.filter(hasPort);
  const rows = usable.flatMap(rowsOf);
  if (rows.length > 0 && !observed.has('Mirror')) throw new Error('this version of OVN has no mirrors');
  if (new Set(rows.map(({ key }) => key)).size < rows.length)
    throw new Error(
      `${usable.map(({ id }) => id).join(' and ')} get the same name in OVN: make one of them anew`,
    );
  return {
    name: sharing[0]?.name ?? '',
    rows,
    needs: () => usable.map(({ port_id }) => `port:${port_id}` as const),
    warnings: sharing.flatMap((mirror) =>
      hasPort(mirror) ? [] : `the port ${mirror.port_id} is gone, or cannot be mirrored`,
    ),
  };
}

function rowsOf({ id, port_id, directions, remote_ip: sink, mirror_type }: TapMirror): DesiredRow[] {
  if (!sink || !isIP(sink)) throw new Error(`its remote_ip ${JSON.stringify(sink)} is not an address`);
  const type = mirror_type.includes('erspan') ? 'erspan' : 'gre';
  const memberOf = [{ holder: ref('Logical_Switch_Port', port_id), column: 'mirror_rules' }];
  return Object.entries(JSON.parse(directions) as Record<string, unknown>).map(([direction, tunnel]) => {
    const [name, filter] = [`tm_${direction.toLowerCase()}_${shortId(id)}`, FILTERS.get(direction)];
    if (!filter || !/^\d{1,10}$/.test(String(tunnel)))
      throw new Error(`its directions ${directions} cannot be read`);
    return mirrors.row(name, { name, filter, sink, type, index: Number(tunnel) }, { memberOf });
  });
}
