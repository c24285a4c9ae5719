import { fixture, GatewayProbe, startCloud, wire, type Sandbox } from '@ovnkeeper/testbed';
import { ovnkeeper } from '../run-command.js';

export interface Finding {
  code: string;
  severity: string;
  resource?: string;
  message: string;
  advice: string;
}

/** The recorded cloud `full` with no daemon, and ways to break it. The two faults that it was recorded with are accepted. */
export async function startRig(sandbox: Sandbox) {
  const cloud = await startCloud(sandbox, 'full');
  const { sql, nb, sb } = cloud;
  const probe = new GatewayProbe(cloud);
  const idOf = async (table: string, name: string) =>
    String((await sql.query(`select id from ${table} where name = ?`, [name]))[0]?.id);
  const known = [
    `gateway-inactive:router:${await idOf('routers', 'unhosted')}`,
    `drift:port:${await idOf('ports', 'baremetal')}`,
  ];
  const accepted = { 'ovnkeeper.accepted_findings': known.join() };
  await cloud.configure(accepted);

  const run = (args: string[], columns = 0) =>
    ovnkeeper([...cloud.configArgs, ...args, ...(args.includes('--wait') ? [] : ['--wait', '0'])], {
      columns,
    });
  async function json(...args: string[]) {
    const { status, stdout, stderr } = await run([...args, '--format', 'json']);
    if (status !== 0 && status !== 3) throw new Error(stderr);
    const report = JSON.parse(stdout);
    const findings = report.findings as Finding[];
    return {
      ...(report as { skipped: unknown[]; passed: string[]; subjects: { id: string }[] }),
      status,
      findings,
      codes: findings.map(({ code }) => code),
    };
  }
  const setGenerations = (row: { nb_cfg: number; sb_cfg: number }) =>
    nb.transact({ op: 'update', table: 'NB_Global', where: [], row });

  return {
    cloud,
    probe,
    idOf,
    run,
    json,
    accepted,
    setGenerations,
    switchPort: async (name: string) =>
      (await nb.rows('Logical_Switch_Port', { name: await idOf('ports', name) }))[0]!,

    /** Seven pings have gone out and been answered lately, but not by these hosts or metadata agents. */
    async silence(this: void, { hosts = [], metadata = [] }: { hosts?: string[]; metadata?: string[] }) {
      const hostOf = new Map((await sb.rows('Chassis')).map((row) => [row.name, row.hostname]));
      await setGenerations({ nb_cfg: 10, sb_cfg: 10 });
      for (const { _uuid, name, external_ids } of await sb.rows('Chassis_Private')) {
        if (hosts.includes(hostOf.get(name))) continue;
        await sb.update('Chassis_Private', _uuid, { nb_cfg: 10, nb_cfg_timestamp: Date.now() - 30_000 });
        if ('neutron:ovn-metadata-id' in external_ids && !metadata.includes(hostOf.get(name)))
          await sb.setKey('Chassis_Private', _uuid, 'external_ids', 'neutron:ovn-metadata-sb-cfg', '10');
      }
    },

    async learn(ip: string, mac: string, routerPort: string) {
      const [binding] = await sb.rows('Port_Binding', { logical_port: routerPort });
      const row = { ip, mac, logical_port: routerPort, datapath: wire.uuid(binding?.datapath) };
      await sb.transact({ op: 'insert', table: 'MAC_Binding', row });
    },

    resetOvn: () =>
      Promise.all([cloud.resetNorthbound(), sb.replace({ file: fixture('clouds/full/sb.db.gz') })]),
  };
}
