// Whether OVN agrees with SQL: by the revisions, by the soak's own reading, and by the product's audit.
import { describeChange } from '@ovnkeeper/interop';
import { bin, run, wire, type PlainRow } from '@ovnkeeper/testbed';
import type { Change, Source } from '../change/source.js';
import type { SoakCloud } from '../rig/cloud.js';
import type { Check } from './check.js';

// A port's tombstone is kept for 330 s, in case the port's row is still on its way.
const OWED = `
  SELECT resource_type AS type, resource_uuid AS id FROM (
    SELECT r.*, a.revision_number AS wanted FROM ovn_revision_numbers r
    LEFT JOIN (SELECT id, revision_number FROM standardattributes) a ON a.id = r.standard_attr_id) owed
  WHERE IF(wanted IS NULL,
    resource_type <> 'ports' OR created_at < NOW() - INTERVAL 345 SECOND, revision_number < wanted)`;

export function revisions({ sql }: SoakCloud): Check {
  return {
    name: 'revisions',
    find: async () =>
      (await sql.query<{ type: string; id: string }>(OWED)).map(
        ({ type, id }) => `${type} ${id} is owed to OVN`,
      ),
    async sabotage() {
      await sql.query(
        "UPDATE ovn_revision_numbers SET revision_number = -1 WHERE resource_type = 'routers' LIMIT 1",
      );
      return ['routers '];
    },
  };
}

/** For each table: the resources that need a row, and the resource that a row stands for. */
const COUNTERPARTS: Record<string, { query: string; idOf(row: PlainRow): string | undefined }> = {
  Logical_Switch: { query: 'SELECT id FROM networks', idOf: (row) => /^neutron-(.*)/.exec(row.name)?.[1] },
  Logical_Router: { query: 'SELECT id FROM routers', idOf: (row) => /^neutron-(.*)/.exec(row.name)?.[1] },
  Logical_Switch_Port: {
    query: "SELECT id FROM ports WHERE device_owner <> 'network:floatingip'",
    idOf: (row) => ('neutron:port_name' in row.external_ids ? row.name : undefined),
  },
  Port_Group: {
    query: 'SELECT id FROM securitygroups',
    idOf: (row) => row.external_ids['neutron:security_group_id'],
  },
};

/** Each resource has its row, no row outlives its resource, and no live row was deleted and made again. */
export async function rows(
  { nb, sql }: SoakCloud,
  destroyed: ReadonlySet<string>,
): Promise<Check & { note(): Promise<void> }> {
  const uuids = new Map<string, string>();
  const replaced: string[] = [];

  async function read(table: string): Promise<Set<string>> {
    const ids = new Set<string>();
    for (const row of await nb.rows(table)) {
      const id = COUNTERPARTS[table]?.idOf(row);
      if (id === undefined) continue;
      const earlier = uuids.get(id) ?? row._uuid;
      if (earlier !== row._uuid && !destroyed.has(earlier)) replaced.push(`${table} ${id} was replaced`);
      uuids.set(id, row._uuid);
      ids.add(id);
    }
    return ids;
  }

  async function note(): Promise<void> {
    for (const table of Object.keys(COUNTERPARTS)) await read(table);
  }

  await note();
  return {
    name: 'rows',
    note,
    async find() {
      const findings: string[] = [];
      for (const [table, { query }] of Object.entries(COUNTERPARTS)) {
        const unmatched = await read(table);
        for (const { id } of await sql.query<{ id: string }>(query)) {
          if (!unmatched.delete(id)) findings.push(`${table} ${id} is missing`);
        }
        for (const id of unmatched) findings.push(`${table} ${id} has outlived its resource`);
      }
      return [...findings, ...replaced];
    },
    async sabotage() {
      // Twice, since damage may have excused the replacement of every group that is there now.
      for (let time = 0; time < 2; time++) {
        await note();
        const groups = (await nb.rows('Port_Group')).filter((row) => COUNTERPARTS.Port_Group?.idOf(row));
        for (const { _uuid } of groups)
          await nb.transact({ op: 'delete', table: 'Port_Group', where: wire.whereUuid(_uuid) });
        const { name, external_ids } = groups[0] as PlainRow;
        await nb.insert('Port_Group', { name, external_ids: wire.map(external_ids) });
      }
      await nb.insert('Logical_Switch', { name: 'neutron-gone' });
      return ['was replaced', 'is missing', 'gone has outlived'];
    },
  };
}

/** The parts of `ovnkeeper-sync --format json` that the soak reads. */
interface AuditReport {
  units: { unit: string; changes: Change[]; withheld: Change[]; warnings: string[]; blocked?: string }[];
  sql: { unit: string; summary: string }[];
  findings: { unit: string; message: string }[];
}

/** Other warnings describe how the cloud was built, such as a gateway on a physnet that no chassis has. */
const UNSCHEDULED = /members that are gone or not eligible/;

export function audit({ cloud, excuses, lasting }: Source): Check {
  return {
    name: 'audit',
    async find() {
      const args = [...(await cloud.configArgs()), '--ovn-neutron_sync_mode', 'log', '--format', 'json'];
      const { status, stdout, stderr } = await run(bin('ovnkeeper-sync'), args);
      if (status !== 0) return [`it exited ${status}: ${stderr}`];
      const { units, sql, findings } = JSON.parse(stdout) as AuditReport;
      return [
        ...units.flatMap(({ unit, changes, withheld, warnings, blocked }) =>
          [
            ...[...changes, ...withheld].filter((change) => !excuses(change)).map(describeChange),
            ...warnings.filter((warning) => UNSCHEDULED.test(warning)),
            ...(blocked === undefined ? [] : [blocked]),
          ].map((text) => `${unit} ${text}`),
        ),
        ...sql.map(({ unit, summary }) => `${unit} ${summary}`),
        ...findings.map(({ unit, message }) => `${unit} ${message}`),
      ];
    },
    async sabotage() {
      const where = [['name', '==', `neutron-${lasting.routerId}`]];
      await cloud.nb.transact({ op: 'update', table: 'Logical_Router', where, row: { enabled: false } });
      return [`router:${lasting.routerId} update Logical_Router enabled`];
    },
  };
}
