// What goes wrong when old Python meets rows in a newer form. Each case has ovnkeeper write the rows from
// nothing, lets a user change them through the API, and looks at the effect in OVN.
import { randomUUID } from 'node:crypto';
import { waitFor, type PlainRow } from '@ovnkeeper/testbed';
import type { Test } from 'tap';
import type { Resource } from '../api/neutron-api.js';
import type { FixedIp } from '../api/tenant.js';
import { PATIENCE_MS, type LiveCloud } from './live-cloud.js';

const project_id = 'f'.repeat(32);

interface Specimens {
  router: Resource;
  vlan: Resource;
  subnet: Resource;
  trunk: Resource;
  subport: Resource;
  group: Resource;
  log: Resource;
}

async function createSpecimens({ api, hosts }: LiveCloud): Promise<Specimens & { parent: Resource }> {
  const create = (collection: string, fields: object): Promise<Resource> =>
    api.create(collection, { project_id, ...fields });
  const [external] = await api.list('networks', 'name=public0');
  const vlan = await create('networks', {
    'provider:network_type': 'vlan',
    'provider:physical_network': 'rack1',
    'provider:segmentation_id': 1000 + (api.calls.length % 1000),
  });
  const inner = await create('networks', {});
  const subnet = await create('subnets', { network_id: inner.id, ip_version: 4, cidr: '10.99.0.0/24' });
  const router = await create('routers', { external_gateway_info: { network_id: external?.id } });
  await api.request('PUT', `routers/${router.id}/add_router_interface`, { subnet_id: subnet.id });
  const group = await create('security-groups', { name: 'logged' });
  const log = await create('log/logs', {
    resource_type: 'security_group',
    resource_id: group.id,
    event: 'DROP',
  });
  await hosts.heartbeat();
  const parent = await create('ports', { network_id: inner.id, security_groups: [group.id] });
  const subport = await create('ports', { network_id: inner.id });
  const trunk = await create('trunks', { port_id: parent.id, sub_ports: [onVlan(subport, 101)] });
  return { router, vlan, subnet, trunk, subport, group, log, parent };
}

function onVlan(port: Resource, segmentation_id: number): object {
  return { port_id: port.id, segmentation_type: 'vlan', segmentation_id };
}

/** Removes the specimens' rows, and has a repair make them again. */
async function rewrite(cloud: LiveCloud, { router, vlan, subport, group }: Specimens): Promise<void> {
  await cloud.settled();
  const commands = [
    ['lr-del', `neutron-${router.id}`],
    ['ls-del', `neutron-${vlan.id}`],
    ['lsp-del', subport.id],
    ['pg-del', `pg_${group.id.replaceAll('-', '_')}`],
  ];
  await cloud.reference.run('exec', 'ovn-nbctl', ...commands.flatMap((command) => ['--', ...command]));
  await cloud.repair();
  await cloud.settled();
}

export async function checkFights(t: Test, cloud: LiveCloud, { addsChassis = true } = {}): Promise<void> {
  const { api, hosts } = cloud;
  const { nb, sb } = cloud.reference;
  const specimens = await createSpecimens(cloud);
  const { router, vlan, subnet, trunk, subport, log, parent } = specimens;
  await rewrite(cloud, specimens);
  const routerRow = async (): Promise<PlainRow | undefined> =>
    (await nb.rows('Logical_Router', { name: `neutron-${router.id}` }))[0];
  const switchRow = async (): Promise<PlainRow | undefined> =>
    (await nb.rows('Logical_Switch', { name: `neutron-${vlan.id}` }))[0];
  const loggingAcls = async (): Promise<PlainRow[]> => nb.rows('ACL', { name: `neutron-${log.id}` });
  const snatRows = async (): Promise<PlainRow[]> => {
    const own = (await routerRow())?.nat as string[];
    return (await nb.rows('NAT', { type: 'snat' })).filter(({ _uuid }) => own.includes(_uuid));
  };
  const rewritten = await switchRow();
  t.ok((await snatRows()).length > 0, 'the rewritten router has SNAT');

  if (addsChassis) {
    const chassis = randomUUID();
    await hosts.add(chassis, `gateway-${chassis}`, 'enable-chassis-as-gw');
    await cloud.settled();
    t.strictSame(
      ((await routerRow())?.options as Record<string, string> | undefined)?.chassis,
      undefined,
      'a new chassis pins no router',
    );
  }

  const newVlan = Number(vlan['provider:segmentation_id']) + 1000;
  await api.update('networks', vlan.id, { 'provider:segmentation_id': newVlan });
  await api.request('PUT', `trunks/${trunk.id}/remove_subports`, { sub_ports: [{ port_id: subport.id }] });
  await api.request('PUT', `trunks/${trunk.id}/add_subports`, { sub_ports: [onVlan(subport, 333)] });
  await api.update('routers', router.id, {
    external_gateway_info: {
      network_id: (router.external_gateway_info as { network_id: string }).network_id,
      enable_snat: false,
    },
  });
  await api.delete('log/logs', log.id);
  t.strictSame(await snatRows(), [], 'SNAT can be switched off');
  t.strictSame(await loggingAcls(), [], 'logging ends with its log');
  t.strictSame(
    (await switchRow())?.other_config,
    rewritten?.other_config,
    "an update keeps the switch's settings",
  );
  await cloud.reference.run('exec', 'ovn-appctl', '-t', '/ref/run/northd.ctl', 'inc-engine/recompute');
  await cloud.settled();
  const [segment] = await api.list('segments', `network_id=${vlan.id}`);
  const tagOf = async (logical_port: string): Promise<unknown> =>
    (await sb.rows('Port_Binding', { logical_port }))[0]?.tag;
  t.equal(await tagOf(`provnet-${segment?.id}`), newVlan, 'a network moves to another VLAN');
  t.equal(await tagOf(subport.id), 333, 'so does a subport');

  const ports = await nb.rows('Logical_Router_Port');
  t.strictSame(
    ports
      .filter((port) => port.ha_chassis_group && (port.gateway_chassis as string[]).length > 0)
      .map(({ name }) => String(name)),
    [],
    'no gateway has both a list and a group',
  );
  await api.request('PUT', `routers/${router.id}/remove_router_interface`, { subnet_id: subnet.id });
  await api.delete('routers', router.id);
  t.equal(await routerRow(), undefined, 'the API can delete the router');

  await checkVirtualPort(t, cloud, parent);
}

/** Python records the holder of a virtual address, and the server leaves that as it is. */
async function checkVirtualPort(t: Test, cloud: LiveCloud, parent: Resource): Promise<void> {
  const { api, hosts } = cloud;
  const { id, fixed_ips } = await api.create('ports', { project_id, network_id: parent.network_id });
  await api.update('ports', parent.id, {
    allowed_address_pairs: [{ ip_address: (fixed_ips as FixedIp[])[0]?.ip_address }],
  });
  await cloud.settled();
  await hosts.plug(id, 'compute1');
  const holder = async (): Promise<unknown[]> => {
    const [port] = await api.list('ports', `id=${id}`);
    const details = port?.['binding:vif_details'] as Record<string, unknown> | undefined;
    return [port?.['binding:host_id'] as unknown, details?.parent_hostname];
  };
  const first = await waitFor(
    'the holder to be recorded',
    async () => {
      const recorded = await holder();
      return recorded.includes('compute1') && recorded;
    },
    PATIENCE_MS,
  );
  await cloud.settled();
  t.strictSame(await holder(), first, "a virtual port's host stays as it was first recorded");
}
