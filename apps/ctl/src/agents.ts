import { AgentDirectory, savedOf, type ListedAgent, type Saved } from '@ovnkeeper/neutron';
import { isHostNamed, type AgentState, type NeutronAgent } from '@ovnkeeper/ovn';
import { terminalSafe } from '@ovnkeeper/service';
import { InvalidArgumentError, type Command } from 'commander';
import type { Run, Session } from './session.js';
import { age, tableWithin } from './table.js';
import { hasUnknownSchema } from './unknown-schema.js';

const stateNames: Record<AgentState, string> = {
  current: 'alive',
  behind: 'behind',
  dead: 'dead',
  removed: 'removed',
};

export function addAgentCommands(program: Command, run: Run): void {
  const agents = program.command('agents').description("OVN's agents, and those that report over RPC");
  agents
    .command('list')
    .description('every agent, with its state and how far it lags')
    .option('--host <host>', 'only the agents of this host, by its whole or short name')
    .option(
      '--state <states>',
      `only these, with commas between: ${Object.values(stateNames).join(', ')}`,
      parseStates,
    )
    .option('--no-ping', 'write nothing; liveness is then as of the last ping by anyone')
    .action((options: ListOptions) => run((session) => list(session, options)));
  agents
    .command('delete')
    .description("remove an agent; for OVN's, its chassis and every agent on it")
    .argument('<id>')
    .option('-y, --yes', 'do not ask, even if it is alive')
    .action((id: string, { yes }: { yes?: boolean }) => run((session) => remove(session, id, yes)));
}

export async function openAgents(session: Session): Promise<AgentDirectory> {
  return AgentDirectory.open(await session.databases(), session.signal);
}

/** `Controller Gateway` for `OVN Controller Gateway agent`. */
export function shortType({ agent_type }: NeutronAgent): string {
  return agent_type.replace(/^OVN (?!Neutron)| [Aa]gent$/g, '');
}

export function heartbeatAge({ api, unheard }: ListedAgent, now = Date.now()): string {
  if (unheard) return 'unknown';
  const time = Date.parse(`${api.heartbeat_timestamp}Z`);
  return time > 0 ? `${age(now - time)} ago` : 'never';
}

interface ListOptions {
  readonly host?: string;
  readonly state?: readonly string[];
  readonly ping: boolean;
}

function parseStates(text: string, earlier: readonly string[] = []): string[] {
  const [states, known] = [text.split(','), Object.values(stateNames)];
  if (states.every((state) => known.includes(state))) return [...earlier, ...states];
  throw new InvalidArgumentError(`The states are ${known.join(', ')}.`);
}

async function list(session: Session, { host, state: states, ping }: ListOptions): Promise<void> {
  const { settings, signal } = session;
  const isOvnOnly = await hasUnknownSchema(
    session,
    'Missing: the agents that report over RPC. No ping is sent, so liveness is as of the last one by anyone.',
  );
  const directory = isOvnOnly
    ? await AgentDirectory.open({ settings, nb: await session.nb(), sb: await session.sb() }, signal)
    : await openAgents(session);
  if (ping && !isOvnOnly) {
    await directory.ovn
      .ping()
      .catch((error: unknown) => session.note(`Could not ping the chassis: ${session.describe(error)}`));
  }
  const isOnHost = (agent: { host: string }): boolean => host === undefined || isHostNamed(agent.host, host);
  await directory.ovn.settle({
    only: isOnHost,
    onWait: ({ length }) =>
      session.note(`Waiting up to 15 s for ${length === 1 ? 'an agent' : `${length} agents`} to answer.`),
    signal,
  });
  const all = await directory.list();
  const agents = all.filter(
    ({ api, state }) => isOnHost(api) && (states?.includes(stateNames[state]) ?? true),
  );
  const none = all.length > 0 ? `None of the cloud's agents matches.` : 'There are no agents.';
  // Whoever names a host is often after an id.
  const columns = host === undefined ? session.terminal.stdout.columns : undefined;
  session.print(
    agents.map(({ api }) => api),
    () => (agents.length > 0 ? agentTable(agents, columns, savedOf(settings)) : none),
  );
}

async function remove(session: Session, id: string, yes: boolean | undefined): Promise<void> {
  const directory = await openAgents(session);
  const deleted = await directory.delete(id, ({ agent_type, binary, host }) =>
    session.confirm(
      binary === 'ovn-controller'
        ? `ovn-controller on ${host} is alive. Delete its chassis and unbind its ports?`
        : `The ${agent_type} on ${host} is alive. Delete it and its bindings?`,
      yes,
    ),
  );
  session.print(deleted, () =>
    deleted
      .map((agent) => terminalSafe(`Deleted ${agent.agent_type} ${agent.id} on ${agent.host}.`))
      .join('\n'),
  );
}

function agentTable(
  agents: readonly ListedAgent[],
  columns: number | undefined,
  saved: Saved | undefined,
): string {
  return tableWithin(
    columns,
    'ID',
    ['HOST', 'TYPE', 'STATE', 'LAG', 'HEARTBEAT', 'ZONES', 'ID', ''],
    agents.map((agent) => {
      const { api, state, lag, replacedBy } = agent;
      return [
        api.host,
        shortType(api),
        stateNames[state],
        lag ?? '-',
        heartbeatAge(agent, lag === undefined ? saved?.sqlAt : saved?.ovnAt),
        api.availability_zone || '-',
        api.id,
        replacedBy ? `replaced by ${replacedBy}` : api.admin_state_up ? '' : 'disabled',
      ];
    }),
  );
}
