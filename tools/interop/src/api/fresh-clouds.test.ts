// Clouds made through upstream's API, with updates and deletions, under several sets of options.
// API_CLOUDS names a folder that keeps them, so that later runs need no upstream. API_SEED gives other calls.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { loadSettings, openCloud } from '@ovnkeeper/neutron';
import type { Change } from '@ovnkeeper/revision-sync';
import {
  contentDifferences,
  northboundContent,
  notDeterminedBySql,
  Sandbox,
  startCloud,
  withoutReference,
  type Cloud,
} from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';
import { makeCloud } from './make-cloud.js';
import type { Call } from './neutron-api.js';
import { optionSets } from './option-sets.js';
import { describeChange, faultsAfter } from './upstream-faults.js';

t.setTimeout(7_200_000);
const { API_CLOUDS: store, API_SEED: seed = '' } = process.env;

/** Where the API's value depends on the order of its calls, a rebuild picks one of the right ones. */
const LEFT_BY_HISTORY = [
  /^ACL.* (name|external_ids:neutron:security_group_rule_id)$/,
  /^ACL.* \| 1001 \| .* (meter|options:log-related)$/,
  /^Logical_Router_Static_Route\[.*\]'/,
  /^Logical_Switch\[.* (external_ids:neutron:provnet-.*|other_config:fdb_age_threshold)$/,
  /^Logical_Switch_Port.* external_ids:neutron:(mtu|port_fip)$/,
  /^HA_Chassis_Group.* external_ids:neutron:router_id$/,
];

/** Rows without effect, which the API leaves behind: empty DNS rows, and HA groups that no port uses. */
async function idleRows({ nb }: Cloud): Promise<RegExp[]> {
  const {
    DNS = [],
    HA_Chassis_Group = [],
    Logical_Switch_Port = [],
    Logical_Router_Port = [],
  } = await nb.dump();
  const used = new Set(
    [...Logical_Switch_Port, ...Logical_Router_Port].map((port) => String(port.ha_chassis_group)),
  );
  return [
    ...DNS.filter((row) => Object.keys(row.records).length === 0).map(
      (row) => `DNS\\[${row.external_ids.ls_name}`,
    ),
    ...HA_Chassis_Group.filter((row) => !used.has(row._uuid)).map((row) => `HA_Chassis_Group\\[${row.name}`),
  ].map((label) => new RegExp(label));
}

/** A distributed floating IP keeps its MAC when its port goes down. */
async function macsOfDownPorts({ sql }: Cloud): Promise<RegExp[]> {
  const rows = await sql.query<{ address: string }>(
    `SELECT floating_ip_address AS address FROM floatingips JOIN ports ON ports.id = fixed_port_id
     WHERE ports.status <> 'ACTIVE'`,
  );
  return rows.map(({ address }) => new RegExp(`^NAT.* ${address} .* external_mac$`));
}

/** The API limits a floating IP that only forwards ports at a later update, of which a rebuild cannot know. */
async function optionalLimits({ sql }: Cloud): Promise<RegExp[]> {
  const rows = await sql.query<{ address: string }>(
    'SELECT floating_ip_address AS address FROM floatingips WHERE fixed_port_id IS NULL',
  );
  return rows.map(({ address }) => new RegExp(`^QoS.* == ${address} `));
}

/** Repairs the cloud, checks that a second run finds nothing, and returns what the first found. */
async function repair(t: Test, cloud: Cloud): Promise<Change[]> {
  await using open = await openCloud(await loadSettings(cloud.configFiles));
  const plan = await open.sync.plan('all');
  const { units } = await open.sync.repair(plan);
  t.strictSame(
    units.filter(({ outcome }) => outcome !== 'applied'),
    [],
    'every unit is repaired',
  );
  const again = await open.sync.plan('all');
  t.strictSame(
    again.units.flatMap(({ changes }) => changes.map(describeChange)),
    [],
    'a second run finds nothing',
  );
  return plan.units.flatMap(({ changes }) => changes);
}

for (const [name, overrides] of Object.entries(optionSets)) {
  const kept = store && resolve(store, name + seed);
  const isMade = kept !== undefined && existsSync(join(kept, 'calls.jsonl'));
  await t.test(name, { skip: !isMade && withoutReference, timeout: 1_800_000 }, async (t) => {
    const sandbox = Sandbox.for(t);
    const folder = kept ?? sandbox.path('cloud');
    if (!isMade) await makeCloud(folder, { seed: name + seed, clients: 3, steps: 110, overrides });
    const lines = (await readFile(join(folder, 'calls.jsonl'), 'utf8')).trim().split('\n');
    const faultBehind = faultsAfter(
      lines.map((line) => JSON.parse(line) as Call),
      overrides,
    );
    const cloud = await startCloud(sandbox, folder, { 'ovnkeeper.grace_period': 0 });

    const drift = await repair(t, cloud);
    t.strictSame(drift.filter((change) => !faultBehind(change)).map(describeChange), [], 'all drift is real');
    const repaired = await northboundContent(cloud.nb);
    t.comment(`${lines.length} calls, ${repaired.size} values, ${drift.length} changes`);
    for (const fault of new Set(drift.flatMap((change) => faultBehind(change) ?? []))) t.comment(fault);

    const ignored = [
      ...notDeterminedBySql,
      ...LEFT_BY_HISTORY,
      ...(await idleRows(cloud)),
      ...(await macsOfDownPorts(cloud)),
      ...(await optionalLimits(cloud)),
    ];
    await cloud.nb.wipe();
    await repair(t, cloud);
    const rebuilt = await northboundContent(cloud.nb);
    t.strictSame(contentDifferences(repaired, rebuilt, ignored), [], 'a rebuild is exact');
  });
}
