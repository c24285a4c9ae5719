// Which of a whole cloud's ports are in a state that no owner would have wanted. A stopped instance is not.
import type { Database } from '@ovnkeeper/neutron';
import type { Finding } from '../finding.js';
import { missingChassisFinding } from '../rules/chassis.js';
import { portFindings } from '../rules/ports.js';
import { isOnHost, type HostsNow } from '../state/hosts.js';
import type { Inspector } from '../state/inspector.js';
import { readOvnPorts, requestedHosts } from '../state/ports.js';
import { counted } from '../words.js';

const REPORTED = ['port-wrong-chassis', 'provisioning-block', 'northd-behind'];

export async function scanPorts(inspector: Inspector, pause: () => Promise<void>): Promise<Finding[]> {
  const db = await inspector.sources.db();
  const { switchPorts, bindings } = await readOvnPorts(inspector.sources, 'all');
  const hosts = (await inspector.hosts()).now();

  const blocked = await db
    .selectFrom('provisioningblocks as block')
    .innerJoin('ports', 'ports.standard_attr_id', 'block.standard_attr_id')
    .select('ports.id')
    .where('status', '!=', 'ACTIVE')
    .execute();
  const suspects = new Set(blocked.flatMap(({ id }) => (switchPorts.get(id)?.up ? id : [])));
  for (const row of switchPorts.values()) {
    if (row.type !== '') continue;
    const binding = bindings.get(row.name);
    const claimant = hosts.withUuid(binding?.chassis);
    if (!binding || (claimant && !requestedHosts(row).some((host) => isOnHost(claimant, host))))
      suspects.add(row.name);
  }

  const faultsOf = async (ids: string[]): Promise<Finding[]> =>
    (await portFindings(inspector, ids)).filter(({ code }) => REPORTED.includes(code));
  let findings = await faultsOf([...suspects]);
  if (findings.length > 0) {
    // A port that is just being made, plugged or moved looks the same for a moment.
    await pause();
    findings = await faultsOf(findings.map(({ resource = '' }) => resource.slice('port:'.length)));
  }
  return [...findings, ...(await hostsWithoutChassis(db, hosts))];
}

async function hostsWithoutChassis(db: Database, hosts: HostsNow): Promise<Finding[]> {
  const bound = await db
    .selectFrom('ml2_port_bindings as binding')
    .innerJoin('ports', 'ports.id', 'binding.port_id')
    .select(({ fn }) => ['host', fn.countAll<number>().as('ports')])
    .where('binding.status', '=', 'ACTIVE')
    .where('vif_type', 'in', ['ovs', 'vhostuser'])
    .where('vnic_type', '!=', 'remote-managed')
    .where('device_owner', 'like', 'compute:%')
    .groupBy('host')
    .execute();
  const named = new Set(hosts.chassis.map(({ hostname }) => hostname));
  return bound
    .filter(({ host }) => host !== '' && !named.has(host) && hosts.on(host).length === 0)
    .map(({ host, ports }) => missingChassisFinding(host, counted(Number(ports), 'port is', 'ports are')));
}
