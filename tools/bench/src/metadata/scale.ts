// node scale.js CONTENDER BINDINGS NETWORKS: one agent against a synthetic southbound database.
import {
  AgentHost,
  installedSchemas,
  MetadataNova,
  NetworkNamespace,
  output,
  OvsdbServer,
  waitFor,
  type Sandbox,
} from '@ovnkeeper/testbed';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { PATIENCE_MS, runScenario, startContender, type Meter } from './contender.js';
import { buildCloud, FIRST_ADDRESS, LOCAL_CHASSIS, type SyntheticNetwork } from './synthetic-cloud.js';

export interface ScaleFigures {
  startCpuSeconds: number;
  requestCpuMs: number;
  megabytes: number;
  provisionCpuSeconds: number;
}

const CLIENTS = 4;
const MAX_REQUESTS = 5000;
const MAX_LOAD_CPU_SECONDS = 4;
const [bindings = 0, networks = 0] = process.argv.slice(3).map(Number);

await runScenario(async (sandbox, contender): Promise<ScaleFigures> => {
  const sb = await OvsdbServer.start(sandbox, { schema: installedSchemas.southbound });
  const cloud = await buildCloud(sb, bindings, networks + 1);
  const ovs = await startDummySwitch(sandbox);
  const host = new AgentHost(sandbox, {
    sb: sb.remote,
    ovs: ovs.remote,
    nova: await MetadataNova.start(sandbox),
  });
  const [first, ...more] = cloud.networks.slice(0, networks + 1) as [SyntheticNetwork, ...SyntheticNetwork[]];
  const provision = async (chosen: readonly SyntheticNetwork[], total: number): Promise<void> => {
    await cloud.bindHere(chosen);
    await waitFor('each haproxy', () => chosen.every(({ id }) => host.haproxyPid(id)), PATIENCE_MS);
    await waitFor('each port', async () => (await ovs.rows('Port')).length > total, PATIENCE_MS);
  };

  const meter = await startContender(sandbox, contender, host);
  await waitFor('the first answer', () => ask(host, first), PATIENCE_MS);
  const startCpuSeconds = meter.cpuSeconds();
  await provision([first], 1);
  const requestCpuMs = await cpuMsPerRequest(meter, host, first);
  const megabytes = meter.megabytes();

  const before = meter.cpuSeconds();
  await provision(more, networks + 1);
  return { startCpuSeconds, requestCpuMs, megabytes, provisionCpuSeconds: meter.cpuSeconds() - before };
});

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

/** There is no warm-up: the agent's first requests count. */
async function cpuMsPerRequest(meter: Meter, host: AgentHost, network: SyntheticNetwork): Promise<number> {
  const before = meter.cpuSeconds();
  let requests = 0;
  while (requests < MAX_REQUESTS && meter.cpuSeconds() - before < MAX_LOAD_CPU_SECONDS) {
    const answers = await Promise.all(Array.from({ length: CLIENTS }, () => ask(host, network)));
    const wrong = answers.find((answer) => !answer.endsWith(network.firstInstance));
    if (wrong !== undefined) throw new Error(`a wrong answer: ${wrong}`);
    requests += CLIENTS;
  }
  return ((meter.cpuSeconds() - before) * 1000) / requests;
}
