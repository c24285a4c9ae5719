// The loaders, against a recorded cloud.
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { Sandbox, startCloud } from '@ovnkeeper/testbed';
import t from 'tap';
import { loadSettings, openCloud } from '../../../src/index.js';

const sandbox = Sandbox.for(t);
const isSwitching = (unit: UnitKey) => /^(network|subnet|port|dns):/.test(unit);

const servers = await startCloud(sandbox, 'full', { 'ovnkeeper.grace_period': 0 });
const cloud = await openCloud(await loadSettings(servers.configFiles));
sandbox.defer(() => cloud.close());

const one = async (query: string) => (await servers.sql.query<Record<string, string>>(query))[0] ?? {};
const drift = async () =>
  (await cloud.sync.plan('all')).units
    .filter(({ unit, changes }) => isSwitching(unit) && changes.length > 0)
    .map(({ unit }) => unit);

await t.test('a change reaches every unit that it affects', async (t) => {
  await cloud.sync.reconcile('all');
  const revise = (table: string, id?: string) =>
    servers.sql.query(
      `UPDATE standardattributes SET revision_number = revision_number + 1 WHERE id = (SELECT standard_attr_id FROM ${table} WHERE id = ?)`,
      [id],
    );
  const { id: front, subnet } = await one(
    `SELECT n.id, s.id subnet FROM networks n JOIN subnets s ON network_id = n.id WHERE n.name = 'front' AND ip_version = 4`,
  );
  const { id: parent } = await one(
    `SELECT p.port_id id FROM allowedaddresspairs p JOIN ipallocations USING (ip_address)`,
  );
  const { id: named } = await one(
    `SELECT id FROM ports JOIN portdnses ON port_id = id WHERE device_id <> '' AND dns_name <> ''`,
  );
  const { id: metadata } = await one(`SELECT id FROM ports WHERE device_id = 'ovnmeta-${front}'`);
  const { id: policy } = await one('SELECT qos_policy_id id FROM qos_bandwidth_limit_rules');

  const changes: [name: string, kind: string, id: string | undefined, statement: string][] = [
    ['an MTU', 'network', front, 'UPDATE networks SET mtu = 1280 WHERE id = ?'],
    [
      "a network's new policy",
      'network',
      front,
      `INSERT INTO qos_network_policy_bindings VALUES ('${policy}', ?)`,
    ],
    ['its removal', 'network', front, 'DELETE FROM qos_network_policy_bindings WHERE network_id = ?'],
    [
      "a metadata port's address",
      'port',
      metadata,
      `UPDATE ipallocations SET ip_address = '10.1.0.254' WHERE port_id = ? AND ip_address LIKE '10.%'`,
    ],
    ['DHCP turned off', 'subnet', subnet, 'UPDATE subnets SET enable_dhcp = 0 WHERE id = ?'],
    ['and on', 'subnet', subnet, 'UPDATE subnets SET enable_dhcp = 1 WHERE id = ?'],
    ["a parent's pairs", 'port', parent, 'DELETE FROM allowedaddresspairs WHERE port_id = ?'],
    ['a new DNS name', 'port', named, `UPDATE portdnses SET dns_name = 'renamed' WHERE port_id = ?`],
    ['no DNS name', 'port', named, `UPDATE portdnses SET dns_name = '' WHERE port_id = ?`],
  ];
  for (const [name, kind, id, statement] of changes) {
    await servers.sql.query(statement, [id]);
    await revise(`${kind}s`, id);
    const unit: UnitKey = `${kind}:${id}`;
    t.ok(
      (await drift()).some((other) => other !== unit),
      `${name} affects others`,
    );
    await cloud.sync.reconcile([unit]);
    t.strictSame(await drift(), [], `${name} has reached them`);
  }
});

await t.test('a port that cannot be projected blocks only itself', async (t) => {
  const { id } = await one(`SELECT id FROM ports WHERE name = 'unbound'`);
  await servers.sql.query(`UPDATE ml2_port_bindings SET profile = '{"tag": ' WHERE port_id = ?`, [id]);
  const blocked = (await cloud.sync.plan('all')).units.filter((unit) => unit.blocked);
  t.match(blocked, [{ unit: `port:${id}`, blocked: /binding:profile/, changes: { length: 0 } }]);
  t.equal(blocked.length, 1);
});

await t.test('a lost DHCP row gets the DNS servers of subnets like it', async (t) => {
  const rows = await servers.nb.rows('DHCP_Options');
  const lost = rows.find((row) => row.options.dns_server === '{192.0.2.153}' && !row.external_ids.port_id);
  await servers.nb.transact({
    op: 'delete',
    table: 'DHCP_Options',
    where: [['_uuid', '==', ['uuid', lost?._uuid]]],
  });
  const [plan] = (await cloud.sync.plan([`subnet:${lost?.external_ids.subnet_id}`])).units;
  t.match(plan, {
    changes: [{ row: { options: { dns_server: '{192.0.2.153}' } } }],
    warnings: { length: 0 },
  });
});
