// The real Neutron API lists our agent, in either flavour, and can tell alive from dead.
import {
  AgentHost,
  isolate,
  MetadataNova,
  Sandbox,
  startReference,
  TestChassis,
  waitFor,
  withoutReference,
} from '@ovnkeeper/testbed';
import t from 'tap';

const skip = withoutReference || isolate();
const PATIENCE_MS = 180_000;

interface ListedAgent {
  binary: string;
  agent_type: string;
  alive: boolean;
}

await t.test('Neutron lists the agent', { skip, timeout: 900_000 }, async (t) => {
  const sandbox = Sandbox.for(t);
  const neutron = await startReference(sandbox, { overrides: { 'DEFAULT.agent_down_time': 9 } });
  const { sb, nb } = neutron;
  const chassis = await TestChassis.start(sandbox, { name: 'not-a-uuid', sb });
  const nova = await MetadataNova.start(sandbox);
  const host = new AgentHost(sandbox, { sb: sb.remote, ovs: chassis.ovs.remote, nova });

  // Each listing also pings the agents, at most once in half of agent_down_time.
  const listed = async (binary: string) => {
    const { agents } = (await (await fetch(`${neutron.apiUrl}/v2.0/agents`)).json()) as {
      agents: ListedAgent[];
    };
    return agents.find((agent) => agent.binary === binary);
  };
  const pings = async () => Number((await nb.rows('NB_Global'))[0]?.nb_cfg);

  const flavours = [
    { extensions: '', binary: 'neutron-ovn-metadata-agent', agent_type: 'OVN Metadata agent' },
    { extensions: 'metadata', binary: 'neutron-ovn-agent', agent_type: 'OVN Neutron agent' },
  ];
  for (const { extensions, binary, agent_type } of flavours) {
    const agent = await host.startAgent({ 'agent.extensions': extensions });
    const first = await pings();
    // An agent that had only registered would be dead by then.
    const aliveLater = async () => (await listed(binary))?.alive && (await pings()) >= first + 5;
    await waitFor(`${binary} to be alive after five pings`, aliveLater, PATIENCE_MS);
    t.has(await listed(binary), { agent_type, alive: true });

    await agent.stop();
    await waitFor(`${binary} to be dead`, async () => (await listed(binary))?.alive === false, PATIENCE_MS);
    t.has(await listed('ovn-controller'), { alive: true }, 'it is the agent that is dead, not the chassis');
  }
});
