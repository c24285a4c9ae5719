import { HashRing } from '@ovnkeeper/hashring';
import {
  asCloud,
  fixture,
  Sandbox,
  startReference,
  startServer,
  waitFor,
  withoutReference,
  type PlainRow,
  type ReferenceCloud,
} from '@ovnkeeper/testbed';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import t from 'tap';
import { steps } from './steps.js';

/** Upstream gives no sign of being done, so a cloud counts as settled once it has been still for this long. */
const STILL_MS = Number(process.env.STILL_MS ?? 3000);

type Facts = Map<string, string>;

/** One entry for each field that an event can touch. */
async function factsOf(cloud: ReferenceCloud): Promise<Facts> {
  const facts: Facts = new Map();
  const add = (name: string, fields: object) => {
    for (const [field, value] of Object.entries(fields)) {
      if (value?.constructor === Object) add(`${name}.${field}`, value);
      else if (field !== '_uuid') facts.set(`${name}.${field}`, String(value).split(/[ ,]/).sort().join(' '));
    }
  };
  const addRows = async (table: string, key: (row: PlainRow) => string) => {
    for (const row of await cloud.nb.rows(table)) add(`${table} ${key(row)}`, row);
  };
  for (const port of await cloud.ports.where('true')) add(`port ${port.name} ${port.id}`, port);
  const trunks =
    'SELECT t.id, status, revision_number FROM trunks t JOIN standardattributes s ON s.id = standard_attr_id';
  for (const trunk of await cloud.sql.query(trunks)) add(`trunk ${String(trunk.id)}`, trunk);
  const carried =
    'SELECT CONCAT(resource_type, " ", resource_uuid) AS name, revision_number FROM ovn_revision_numbers';
  for (const row of await cloud.sql.query(carried)) facts.set(String(row.name), String(row.revision_number));
  await addRows('Logical_Switch_Port', (row) => row.name);
  await addRows('Logical_Router_Port', (row) => row.name);
  await addRows('NAT', (row) => `${row.external_ip} ${row.logical_ip}`);
  facts.set('nb_cfg', String((await cloud.nb.rows('NB_Global'))[0]?.nb_cfg));
  facts.set('learned MACs', String((await cloud.sb.rows('MAC_Binding')).length));
  facts.set('Nova', String((await cloud.novaEvents()).length));
  return facts;
}

async function whenStill(cloud: ReferenceCloud): Promise<Facts> {
  let [facts, since] = [await factsOf(cloud), performance.now()];
  return waitFor(
    'the cloud to be still',
    async () => {
      await delay(STILL_MS / 4);
      const [earlier, readAt] = [facts, performance.now()];
      facts = await factsOf(cloud);
      if (!isDeepStrictEqual(earlier, facts)) since = performance.now();
      return readAt - since >= STILL_MS && facts;
    },
    300_000,
  );
}

/** What each step changed, and what Nova was told. */
async function play(cloud: ReferenceCloud): Promise<Map<string, string[]>> {
  const outcomes = new Map<string, string[]>();
  let before = await whenStill(cloud);
  for (const [name, step] of Object.entries(steps)) {
    await step(cloud);
    const after = await whenStill(cloud);
    const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
      (key) => key !== 'Nova' && before.get(key) !== after.get(key),
    );
    // Upstream sends most events twice.
    const told = (await cloud.novaEvents())
      .slice(Number(before.get('Nova')))
      .map((event) => `Nova: ${event.server_uuid} ${event.tag} ${event.name} ${event.status}`);
    outcomes.set(name, [
      ...changed.map((key) => `${key}: ${before.get(key)} -> ${after.get(key)}`).sort(),
      ...new Set(told),
    ]);
    before = after;
  }
  return outcomes;
}

async function startPython(cloud: ReferenceCloud): Promise<void> {
  await cloud.run('up');
  const live = await cloud.sql.query<{ node_uuid: string; hostname: string }>(
    `SELECT node_uuid, hostname FROM ovn_hash_ring
    WHERE group_name = 'mechanism_driver' AND updated_at > UTC_TIMESTAMP() - INTERVAL 120 SECOND`,
  );
  const ring = new HashRing(live.map((node) => node.node_uuid));
  const worker = live.find(({ hostname }) => !hostname.endsWith(':ovnkeeper'))?.node_uuid;
  const share = (await cloud.nb.rows('Logical_Switch_Port')).filter(
    (row) => 'neutron:port_name' in row.external_ids && ring.nodeFor(row._uuid) === worker,
  );
  const replayed = async () =>
    (await readFile(join(cloud.logDirectory, 'api.log'), 'utf8')).split('OVN reports status').length - 1;
  await waitFor('upstream to replay its ports', async () => (await replayed()) >= share.length, 600_000);
}

const contenders = {
  upstream: (_sandbox: Sandbox, cloud: ReferenceCloud) => startPython(cloud),
  'ovnkeeper alone': (sandbox: Sandbox, cloud: ReferenceCloud) =>
    startServer(sandbox, cloud, ['--role', 'events']),
  // With this head start, no backstop can hide a loss.
  "ovnkeeper in Python's ring": async (sandbox: Sandbox, cloud: ReferenceCloud) => {
    const options = ['ring_mode=shared', 'python_head_start=3600', 'ring_leave_delay=0'];
    const server = await startServer(sandbox, cloud, [
      '--role=events',
      ...options.map((option) => `--ovnkeeper-${option}`),
    ]);
    const hasNodes = (count: number) =>
      waitFor(
        `${count} nodes in Python's ring`,
        async () => (await server.metrics()).get('ovnkeeper_ring_nodes{group="mechanism_driver"}') === count,
      );
    await hasNodes(1);
    await startPython(cloud);
    await hasNodes(2);
    return server;
  },
};

async function playWith(recording: string, contender: keyof typeof contenders) {
  const sandbox = new Sandbox();
  try {
    const options = {
      load: fixture(`clouds/${recording}`),
      switches: ['--no-api'],
      overrides: { 'DEFAULT.send_events_interval': 1 },
    };
    const cloud = asCloud(sandbox, await startReference(sandbox, options));
    const server = await contenders[contender](sandbox, cloud);
    const outcomes = await play(cloud);
    const changes = [...(server ? await server.metrics() : [])]
      .filter(([name]) => name.startsWith('ovnkeeper_port_status_changes_total'))
      .reduce((sum, [, count]) => sum + count, 0);
    return { contender, outcomes, changes };
  } finally {
    await sandbox.stop();
  }
}

for (const recording of (process.env.CLOUDS ?? 'full,full-distributed').split(',')) {
  await t.test(`each event has upstream's effects on ${recording}`, { skip: withoutReference }, async (t) => {
    const [theirs, ...ours] = await Promise.all([
      playWith(recording, 'upstream'),
      playWith(recording, 'ovnkeeper alone'),
      playWith(recording, "ovnkeeper in Python's ring"),
    ]);
    t.ok([...theirs.outcomes.values()].flat().length > 100, 'the steps had effects');
    for (const { contender, outcomes, changes } of ours) {
      t.comment(`${contender} changed a status ${changes} times`);
      for (const [step, outcome] of theirs.outcomes) {
        // Upstream raises a virtual port's revision twice, as it deletes its binding and makes a new one.
        const comparable = (effects: string[] = []) =>
          step.includes('virtual')
            ? effects.map((text) => text.replace(/: \d+ -> \d+$/, ' raised'))
            : effects;
        const title = `${contender}: ${step} (${outcome.length} effects)`;
        t.same(comparable(outcomes.get(step)), comparable(outcome), title);
      }
    }
  });
}
