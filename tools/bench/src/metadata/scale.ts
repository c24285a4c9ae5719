// node scale.js CONTENDER BINDINGS NETWORKS ROUNDS: one agent against a synthetic southbound database.
// With rounds, the agent is set up as it costs most.
import {
  AgentHost,
  CertificateAuthority,
  freePort,
  installedSchemas,
  MetadataNova,
  NetworkNamespace,
  output,
  OvsdbServer,
  waitFor,
  type Overrides,
  type Sandbox,
} from '@ovnkeeper/testbed';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { rootCertificates } from 'node:tls';
import { median } from '../medians.js';
import { PATIENCE_MS, runScenario, startContender, type Meter } from './contender.js';
import { buildCloud, FIRST_ADDRESS, LOCAL_CHASSIS, type SyntheticNetwork } from './synthetic-cloud.js';

export interface ScaleFigures {
  startCpuSeconds: number;
  requestCpuMs: number;
  requestMs: number;
  megabytes: number;
  [round: `round${number}`]: number;
  provisionCpuSeconds: number;
}

const CLIENTS = 4;
const MAX_REQUESTS = 5000;
const MAX_LOAD_CPU_SECONDS = 4;
const ROUND = { steps: 100, requestsEach: 20 };
const [bindings = 0, networks = 0, rounds = 0] = process.argv.slice(3).map(Number);

await runScenario(async (sandbox, contender): Promise<ScaleFigures> => {
  const sb = await OvsdbServer.start(sandbox, { schema: installedSchemas.southbound });
  const cloud = await buildCloud(sb, bindings, networks + 1);
  const ovs = await startDummySwitch(sandbox);
  const { nova, settings }: { nova: MetadataNova; settings: Overrides } =
    rounds > 0 ? await costliestSetUp(sandbox) : { nova: await MetadataNova.start(sandbox), settings: {} };
  const host = new AgentHost(sandbox, { sb: sb.remote, ovs: ovs.remote, nova });
  const [first, ...more] = cloud.networks.slice(0, networks + 1) as [SyntheticNetwork, ...SyntheticNetwork[]];
  const provision = async (chosen: readonly SyntheticNetwork[], total: number): Promise<void> => {
    await cloud.bindHere(chosen);
    await waitFor('each haproxy', () => chosen.every(({ id }) => host.haproxyPid(id)), PATIENCE_MS);
    await waitFor('each port', async () => (await ovs.rows('Port')).length > total, PATIENCE_MS);
  };

  const meter = await startContender(sandbox, contender, host, settings);
  await waitFor('the first answer', () => ask(host, first), PATIENCE_MS);
  const startCpuSeconds = meter.cpuSeconds();
  await provision([first], 1);
  const requests = await costOfRequests(meter, host, first);
  const megabytes = meter.megabytes();

  const before = meter.cpuSeconds();
  await provision(more, networks + 1);
  const provisionCpuSeconds = meter.cpuSeconds() - before;
  const figures: ScaleFigures = { startCpuSeconds, ...requests, megabytes, provisionCpuSeconds };

  for (let round = 1; round <= rounds; round++) {
    const samples: number[] = [];
    for (let step = 0; step < ROUND.steps; step++) {
      await cloud.replaceGuests(first);
      for (let count = 0; count < ROUND.requestsEach; count += CLIENTS) await askTogether(host, first);
      await (await fetch(`http://127.0.0.1:${settings['ovnkeeper.listen']}/metrics`)).text();
      samples.push(meter.megabytes());
    }
    figures[`round${round}`] = Math.max(...samples);
  }
  return figures;
});

/** The listener, and HTTPS with all public authorities to a Nova that closes each connection, as uWSGI does. */
async function costliestSetUp(sandbox: Sandbox): Promise<{ nova: MetadataNova; settings: Overrides }> {
  const { keyFile, certFile, caFile } = await (
    await CertificateAuthority.create(sandbox)
  ).issue('nova', 'IP:127.0.0.1');
  const server = createServer({ key: readFileSync(keyFile), cert: readFileSync(certFile) });
  server.maxRequestsPerSocket = 1;
  const bundle = sandbox.freshPath('bundle');
  writeFileSync(bundle, [...rootCertificates, readFileSync(caFile, 'utf8')].join('\n'));
  const settings = {
    'DEFAULT.nova_metadata_protocol': 'https',
    'DEFAULT.auth_ca_cert': bundle,
    'ovnkeeper.listen': await freePort(),
  };
  return { nova: await MetadataNova.start(sandbox, server), settings };
}

/** It stands for a host with the kernel's datapath, and moves no packets. */
async function startDummySwitch(sandbox: Sandbox): Promise<OvsdbServer> {
  const ovs = await OvsdbServer.start(sandbox, { schema: installedSchemas.vswitch });
  const setUp = `--no-wait init -- add-br br-int -- set Open_vSwitch . external_ids:system-id=${LOCAL_CHASSIS}`;
  await output('ovs-vsctl', [`--db=${ovs.remote}`, ...setUp.split(' ')]);
  const flags = [ovs.remote, '--enable-dummy=override', '--disable-system'];
  sandbox.spawn(...NetworkNamespace.outer.command('ovs-vswitchd', flags), {
    env: { OVS_RUNDIR: sandbox.directory },
  });
  return ovs;
}

/** On a connection of its own, as haproxy asks. The answer stays raw, since Node cannot parse Neutron's 404. */
function ask({ socket }: AgentHost, network: SyntheticNetwork): Promise<string> {
  const identity = `X-OVN-Network-ID: ${network.id}\r\nX-Forwarded-For: ${FIRST_ADDRESS}`;
  const connection = connect(socket);
  connection.write(`GET /latest/meta-data/instance-id HTTP/1.1\r\nHost: metadata\r\n${identity}\r\n\r\n`);
  return text(connection);
}

/** One request from each client. Returns how long each took, in milliseconds. */
function askTogether(host: AgentHost, network: SyntheticNetwork): Promise<number[]> {
  const timed = async (): Promise<number> => {
    const started = performance.now();
    const answer = await ask(host, network);
    if (!answer.endsWith(network.firstInstance)) throw new Error(`a wrong answer: ${answer}`);
    return performance.now() - started;
  };
  return Promise.all(Array.from({ length: CLIENTS }, timed));
}

/** There is no warm-up: the agent's first requests count. */
async function costOfRequests(
  meter: Meter,
  host: AgentHost,
  network: SyntheticNetwork,
): Promise<Pick<ScaleFigures, 'requestCpuMs' | 'requestMs'>> {
  const before = meter.cpuSeconds();
  const times: number[] = [];
  while (times.length < MAX_REQUESTS && meter.cpuSeconds() - before < MAX_LOAD_CPU_SECONDS) {
    times.push(...(await askTogether(host, network)));
  }
  return {
    requestCpuMs: ((meter.cpuSeconds() - before) * 1000) / times.length,
    requestMs: median(times),
  };
}
