import { setTimeout as delay } from 'node:timers/promises';
import { waitFor, type Sandbox } from '@ovnkeeper/testing';
import { CloudPorts, setUp } from './cloud-ports.js';
import { startCloud } from './cloud.js';
import { OvsdbCluster } from '../servers/ovsdb-cluster.js';
import { TestServer } from './server.js';
import { StubNova } from '../stubs/stub-nova.js';

export interface ChaosOptions {
  ports: number;
  /** How many times the list of faults is gone through. */
  rounds: number;
  /** The time between one fault and the next. */
  paceMs: number;
  novaOutageMs: number;
  seed: number;
  /** `[ovnkeeper]` options. */
  overrides?: Record<string, number>;
}

export interface ChaosResult {
  flips: number;
  kills: number;
  novaEvents: number;
  /** What was still wrong when the servers had had time to settle. */
  faults: string[];
}

/** Flaps ports under three servers while servers are killed, the leader moves, SQL restarts and Nova is away. */
export async function runServerChaos(sandbox: Sandbox, options: ChaosOptions): Promise<ChaosResult> {
  const nova = await StubNova.start(sandbox);
  const cloud = await startCloud(sandbox, 'basic');
  const ports = new CloudPorts(cloud);
  const [original] = await ports.where("p.device_owner = 'compute:nova' AND p.status = 'ACTIVE'");
  const uuids = await ports.copy(original?.id ?? '', options.ports);
  await cloud.nb.process?.stop();
  const cluster = await OvsdbCluster.start(sandbox, { file: cloud.nb.file });
  const ours = Object.entries(options.overrides ?? {}).map(
    ([name, value]) => [`ovnkeeper.${name}`, value] as const,
  );
  await cloud.configure({
    ...nova.overrides,
    ...Object.fromEntries(ours),
    'ovn.ovn_nb_connection': cluster.remotes,
  });

  const spawn = (): Promise<TestServer> => TestServer.spawn(sandbox, cloud.configArgs);
  const servers = await Promise.all([spawn(), spawn(), spawn()]);
  await Promise.all(servers.map((server) => server.ready()));

  const random = seeded(options.seed);
  const isUp = new Map([...uuids.keys()].map((id) => [id, false]));
  const result = { flips: 0, kills: 0 };
  let flapping = true;
  const flap = async (): Promise<void> => {
    while (flapping) {
      const chosen = [...uuids].filter(() => random() < 0.02);
      for (const [id] of chosen) isUp.set(id, !isUp.get(id));
      const operations = chosen.flatMap(([id, uuid]) => setUp([uuid], isUp.get(id) === true));
      await waitFor('the flips to commit', async () => (await cluster.leader()).transact(...operations));
      result.flips += chosen.length;
      await delay(200);
    }
  };
  const killOne = async (replace: boolean): Promise<void> => {
    const [victim] = servers.splice(Math.floor(random() * servers.length), 1);
    await victim?.process.stop('SIGKILL');
    result.kills++;
    if (replace) servers.push(await spawn());
  };
  const faults = [
    () => killOne(true),
    () => cluster.transferLeadership(),
    async () => {
      await cloud.sql.process?.stop('SIGKILL');
      await cloud.sql.resume();
    },
    () => killOne(true),
    async () => {
      const member = await cluster.killLeader();
      await cluster.leader();
      member.resume();
      await member.whenConnected();
    },
  ];

  const flapper = flap();
  try {
    for (let round = 0; round < options.rounds; round++) {
      for (const fault of faults) {
        await delay(options.paceMs);
        await fault();
      }
    }
    // The last flips fall into Nova's outage, and a server dies with them unsent: no later flip hides a loss.
    await nova.stop();
    await delay(options.novaOutageMs / 3);
    await killOne(true);
    await delay(options.novaOutageMs / 3);
  } finally {
    flapping = false;
    await flapper;
  }
  await delay(options.novaOutageMs / 3);
  await killOne(false);
  await nova.resume();

  const findFaults = async (): Promise<string[]> => {
    const lastEvent = new Map(nova.events.map(({ tag, name }) => [tag, name]));
    const rows = await ports.where("p.name LIKE 'copy%'");
    const owed = await cloud.sql.query(
      "SELECT node_uuid FROM ovn_hash_ring WHERE group_name LIKE 'nova-outbox%'",
    );
    return [
      ...(rows.length === options.ports ? [] : [`${rows.length} ports are left`]),
      ...owed.map((row) => `${String(row.node_uuid)}: still in the outbox`),
      ...rows.flatMap(({ id, status, revision, carried }) => {
        const up = isUp.get(id);
        const told = lastEvent.get(id) ?? 'network-vif-unplugged';
        const isRight =
          status === (up ? 'ACTIVE' : 'DOWN') &&
          told === `network-vif-${up ? '' : 'un'}plugged` &&
          revision === carried;
        return isRight
          ? []
          : [`${id}: up=${up}, ${status}, Nova has ${told}, OVN has revision ${carried} of ${revision}`];
      }),
      ...servers
        .filter(({ process }) => !process.running)
        .map(({ process }) => `a server ended: ${process.stderr.slice(-500)}`),
    ];
  };
  await waitFor('everything to be right', async () => (await findFaults()).length === 0, 100_000).catch(
    () => {},
  );
  // A clean stop flushes whatever is left, which must not undo the result.
  const settled = await findFaults();
  await Promise.all(servers.splice(0).map(({ process }) => process.stop()));
  return {
    ...result,
    novaEvents: nova.events.length,
    faults: [...new Set([...settled, ...(await findFaults())])],
  };
}

/** Park and Miller's generator: numbers from 0 to 1. */
function seeded(seed: number): () => number {
  let state = seed;
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}
