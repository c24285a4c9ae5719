// Upstream's API takes the metadata ports that a repair writes for its own.
import { asCloud, bin, run, Sandbox, startReference, withoutReference } from '@ovnkeeper/testbed';
import t from 'tap';
import { NeutronApi, type Resource } from '../api/neutron-api.js';

t.setTimeout(1_800_000);

await t.test('metadata ports', { skip: withoutReference, timeout: 1_800_000 }, async (t) => {
  const sandbox = Sandbox.for(t);
  const cloud = asCloud(sandbox, await startReference(sandbox));
  const api = new NeutronApi(cloud.apiUrl);
  const project = { project_id: 'metadata-project' };
  const sync = (mode: string) =>
    run(bin('ovnkeeper-sync'), [
      ...cloud.configArgs,
      '--ovn-neutron_sync_mode',
      mode,
      '--ovnkeeper-grace_period',
      '0',
      '--detailed-exitcode',
    ]);
  const metadataPorts = (network: Resource) =>
    api.list('ports', `network_id=${network.id}&device_owner=network:distributed`);
  const addressesOf = (port?: Resource): string[] =>
    port?.fixed_ips.map((ip: Resource) => ip.ip_address).sort();

  async function network(...subnets: object[]) {
    const made = await api.create('networks', project);
    for (const subnet of subnets)
      await api.create('subnets', { ...project, network_id: made.id, ip_version: 4, ...subnet });
    const [port] = await metadataPorts(made);
    return { ...made, port: port as Resource };
  }

  const slaac = { ip_version: 6, cidr: '2001:db8::/64', ipv6_address_mode: 'slaac', ipv6_ra_mode: 'slaac' };
  const missing = await network({ cidr: '10.1.0.0/29' }, { cidr: '10.2.0.0/24', enable_dhcp: false }, slaac);
  await api.delete('ports', missing.port.id);
  const bare = await network({ cidr: '10.3.0.0/29' });
  await api.update('ports', bare.port.id, { fixed_ips: [] });
  const twice = await network({ cidr: '10.4.0.0/29' });
  const { device_id, device_owner } = twice.port;
  const surplus = await api.create('ports', { ...project, network_id: twice.id, device_id, device_owner });

  const repair = await sync('repair');
  t.not(repair.status, 1, repair.stderr || 'the repair succeeds');
  const again = await sync('log');
  t.equal(again.status, 0, again.stdout);

  const [made] = (await metadataPorts(missing)) as [Resource];
  const lasting = ({
    id,
    mac_address,
    fixed_ips,
    dns_assignment,
    created_at,
    updated_at,
    revision_number,
    ip_allocation,
    ...rest
  }: Resource) => rest;
  t.strictSame(lasting(made), lasting(missing.port), 'the API shows the new port as it showed its own');
  t.match(addressesOf(made), ['10.1.0.2', /^2001:db8::f816:3eff:fe/]);
  t.strictSame(addressesOf((await metadataPorts(bare))[0]), ['10.3.0.2']);
  t.strictSame(
    (await metadataPorts(twice)).map(({ id }) => id),
    [twice.port.id],
    'the surplus port is gone',
  );

  async function exhaust({ id }: Resource): Promise<string[]> {
    const given: string[] = [];
    for (let tries = 0; tries < 8; tries++) {
      const port = await api
        .create('ports', { ...project, network_id: id, fixed_ips: [{ subnet_id: await firstSubnet(id) }] })
        .catch(() => undefined);
      if (!port) break;
      given.push(addressesOf(port)[0] ?? '');
    }
    return given.sort();
  }
  const firstSubnet = async (id: string) =>
    (await api.list('subnets', `network_id=${id}&ip_version=4&enable_dhcp=true`))[0]?.id;
  const rest = (prefix: string) => [3, 4, 5, 6].map((host) => `${prefix}.${host}`);
  t.strictSame(await exhaust(missing), rest('10.1.0'), "the new port's address is never given out");
  t.strictSame(await exhaust(bare), rest('10.3.0'), 'nor is an added one');
  t.ok(
    (await exhaust(twice)).includes(addressesOf(surplus)[0] ?? ''),
    "the surplus port's address is free again",
  );

  const updated = await api.update('ports', made.id, { name: 'renamed' });
  t.equal(updated.revision_number, made.revision_number + 1, 'the API updates it');
  t.match(await cloud.nb.rows('Logical_Switch_Port', { name: made.id }), [
    { type: 'localport', external_ids: { 'neutron:port_name': 'renamed' } },
  ]);
  await api.delete('ports', made.id);
  t.strictSame(await exhaust(missing), ['10.1.0.2'], 'the API deletes it, and frees its address');

  const exhausted = await sync('repair');
  t.equal(exhausted.status, 1, 'a subnet with no address left fails the repair');
  t.match(exhausted.stdout + exhausted.stderr, 'no free address for the metadata port');
  t.equal((await metadataPorts(missing)).length, 1, 'and the port is made all the same');
});
