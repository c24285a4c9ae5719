// What the recording lacks.
import { randomUUID } from 'node:crypto';
import t from 'tap';
import { DEFAULT_FIREWALL, FIREWALL, GUARDED_PORT, startRig } from './rig.js';

const { nb, sql, audit, repair, remove } = await startRig(t);
const POLICY = 'a03b547a-dcff-469e-a242-c70d856d51c9';
const groupName = (id: string) => `pg_${id.replaceAll('-', '_')}`;

async function acls(id = FIREWALL) {
  const rows = await nb.rows('ACL', { direction: 'from-lport' });
  const prefix = `inport == @${groupName(id)} && `;
  return rows
    .filter(({ match }) => String(match).startsWith(prefix))
    .map(
      ({ priority, match, action }) =>
        `${Number(priority)} ${String(match).slice(prefix.length)}: ${String(action)}`,
    )
    .sort()
    .reverse();
}
const DROPS = ['1001 ip6: drop', '1001 ip4: drop'];

async function setRules(rules: Record<string, unknown>[]) {
  await sql.query('DELETE FROM firewall_policy_rule_associations_v2 WHERE firewall_policy_id = ?', [POLICY]);
  for (const [at, rule] of rules.entries()) {
    const id = randomUUID();
    await sql.query("INSERT INTO standardattributes SET resource_type = 'firewall_rules_v2'");
    await sql.query(
      'INSERT INTO firewall_rules_v2 SET ?, standard_attr_id = (SELECT max(id) FROM standardattributes)',
      [{ id, ip_version: 4, action: 'allow', enabled: 1, ...rule }],
    );
    await sql.query('INSERT INTO firewall_policy_rule_associations_v2 VALUES (?, ?, ?)', [
      POLICY,
      id,
      at + 1,
    ]);
  }
}

await t.test('a gap that a removed rule left stays, and a wrong order does not', async (t) => {
  await sql.query("DELETE FROM firewall_rules_v2 WHERE name = 'allow'");
  await repair();
  const [reject, deny] = [
    'ip4 && tcp && tcp.dst == 23: reject',
    'ip4 && tcp && tcp.dst >= 6000 && tcp.dst <= 6100: drop',
  ];
  t.same(await acls(), [`1999 ${reject}`, `1998 ${deny}`, ...DROPS]);
  await sql.query('UPDATE firewall_policy_rule_associations_v2 SET position = 9 - position');
  await repair();
  t.same(await acls(), [`2000 ${deny}`, `1999 ${reject}`, ...DROPS]);
});

await t.test('protocols, addresses, ranges and disabled rules', async (t) => {
  await setRules([
    { protocol: 'icmp', ip_version: 6, source_ip_address: '2001:DB8:0::1' },
    { protocol: 'tcp', enabled: 0 },
    {
      protocol: 'udp',
      source_port_range_min: 1,
      source_port_range_max: 9,
      destination_ip_address: '10.0.0.1',
    },
    { protocol: 'tcp', destination_port_range_min: 0, destination_port_range_max: 9, action: 'deny' },
    { protocol: '47', source_ip_address: '10.0.0.0/8' },
  ]);
  await sql.query('UPDATE firewall_groups_v2 SET admin_state_up = 0');
  await repair();
  t.same(await acls(), [
    '2000 ip6 && ip6.src == 2001:DB8:0::1 && icmp6: allow-stateless',
    '1998 ip4 && ip4.dst == 10.0.0.1 && udp && udp.src >= 1 && udp.src <= 9: allow-stateless',
    '1997 ip4 && tcp: drop',
    '1996 ip4 && ip4.src == 10.0.0.0/8: allow-stateless',
    ...DROPS,
  ]);
  await sql.query(
    "UPDATE firewall_rules_v2 SET source_ip_address = '2001:db8::1/128' WHERE protocol = 'icmp'",
  );
  await sql.query(
    "UPDATE firewall_rules_v2 SET destination_ip_address = '10.0.0.1/32' WHERE protocol = 'udp'",
  );
  t.match(await audit(), [/^firewall:\S+ warning: .* protocol 47/], 'another spelling is no difference');
  t.equal((await audit()).length, 1);
});

await t.test('text that is not an address blocks the group, which keeps its rows', async (t) => {
  const before = await acls();
  await setRules([{ source_ip_address: '10.0.0.1 || 1' }]);
  t.same(await repair(), [`firewall:${FIREWALL}`]);
  t.same(await acls(), before);
  await setRules([]);
});

await t.test(
  'the default group gets rows with its first port, but not while the driver has not applied it',
  async (t) => {
    await sql.query('UPDATE firewall_group_port_associations_v2 SET firewall_group_id = ?', [
      DEFAULT_FIREWALL,
    ]);
    await sql.query("UPDATE firewall_groups_v2 SET status = 'PENDING_UPDATE'");
    await remove('Logical_Switch_Port', GUARDED_PORT, ['Logical_Switch', 'ports']);
    t.same(await repair(), [`firewall:${DEFAULT_FIREWALL}`]);
    t.equal(
      (await nb.rows('Logical_Switch_Port', { name: GUARDED_PORT })).length,
      1,
      'its port is not held up',
    );
    t.match(await audit(), [/blocked: .*it has ports but filters nothing, and is PENDING_UPDATE/]);

    await sql.query("UPDATE firewall_groups_v2 SET status = 'ACTIVE'");
    t.same(await repair(), []);
    t.same((await acls(DEFAULT_FIREWALL)).length, 4);
    const sizes = [FIREWALL, DEFAULT_FIREWALL].map(
      async (id) => [(await nb.rows('Port_Group', { name: groupName(id) }))[0]!.ports].flat().length,
    );
    t.same(await Promise.all(sizes), [0, 1]);
  },
);

await t.test(
  'a mirror with bad values or a twin is blocked, and one without a port is only noted',
  async (t) => {
    for (const [change, expected] of [
      ["port_id = 'gone'", /warning: the port gone is gone/],
      ['directions = \'{"UP": 1}\'', /blocked: .*its directions/],
      ["remote_ip = 'there'", /blocked: .*its remote_ip/],
      ["id = '5ac7af00'", /blocked: .* get the same name/],
    ] as const) {
      await sql.query(
        "CREATE OR REPLACE TABLE other SELECT * FROM tap_mirrors; UPDATE other SET id = 'abcdef'",
      );
      await sql.query(`UPDATE other SET ${change}; INSERT INTO tap_mirrors SELECT * FROM other`);
      t.match(await audit(), [expected]);
      await sql.query('DELETE FROM tap_mirrors WHERE length(id) < 36');
    }
  },
);
