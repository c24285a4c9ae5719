import { deleteSqlAgent, listSqlAgents, type SqlAgent } from '@ovnkeeper/controller';
import {
  AgentCache,
  agentColumns,
  AgentNotFoundError,
  toNeutronAgent,
  type Agent,
  type AgentState,
  type NeutronAgent,
} from '@ovnkeeper/ovn';
import { describeError, terminalSafe } from '@ovnkeeper/service';
import type { Command } from 'commander';
import type { Run, Session } from './session.js';
import { age, table } from './table.js';

/** An agent of either kind: OVN's have a lag, RPC agents only a heartbeat. */
export interface ListedAgent {
  readonly api: NeutronAgent;
  readonly state: AgentState;
  readonly lag?: number;
  readonly replacedBy?: string | undefined;
}

export function addAgentCommands(program: Command, run: Run): void {
  const agents = program.command('agents').description("OVN's agents, and those that report over RPC");
  agents
    .command('list')
    .description('every agent, with its state and how far it lags')
    .option('--host <host>', 'only the agents of this host')
    .option('--no-ping', 'write nothing; liveness is then as of the last ping by anyone')
    .action((options: ListOptions) => run((session) => list(session, options)));
  agents
    .command('delete')
    .description("remove an agent; for OVN's, its chassis and every agent on it")
    .argument('<id>')
    .option('-y, --yes', 'do not ask, even if it is alive')
    .action((id: string, { yes }: { yes?: boolean }) => run((session) => remove(session, id, yes)));
}

export async function openAgentCache(session: Session): Promise<AgentCache> {
  const { signal, settings } = session;
  const [nb, sb] = await Promise.all([
    session.nb().then((client) => client.monitor(agentColumns.northbound, { signal })),
    session.sb().then((client) => client.monitor(agentColumns.southbound, { signal })),
  ]);
  return new AgentCache({ nb, sb, downTimeMs: settings.DEFAULT.agent_down_time * 1000 });
}

export async function readAgents(session: Session, cache: AgentCache): Promise<ListedAgent[]> {
  const overRpc = await listSqlAgents(await session.db(), session.settings);
  return [...cache.list().map(fromOvn), ...overRpc.map(fromSql)];
}

/** `Controller Gateway` for `OVN Controller Gateway agent`. */
export function shortType({ agent_type }: NeutronAgent): string {
  return agent_type.replace(/^OVN (?!Neutron)| agent$/g, '');
}

export function heartbeatAge({ heartbeat_timestamp }: NeutronAgent): string {
  const time = Date.parse(`${heartbeat_timestamp}Z`);
  return time > 0 ? `${age(Date.now() - time)} ago` : 'never';
}

interface ListOptions {
  readonly host?: string;
  readonly ping: boolean;
}

async function list(session: Session, { host, ping }: ListOptions): Promise<void> {
  const cache = await openAgentCache(session);
  if (ping) {
    await cache
      .ping()
      .catch((error: unknown) => session.note(`Could not ping the chassis: ${describeError(error)}`));
  }
  const agents = (await readAgents(session, cache)).filter(
    ({ api }) => host === undefined || api.host === host,
  );
  session.print(
    agents.map(({ api }) => api),
    () => (agents.length > 0 ? agentTable(agents) : 'There are no agents.'),
  );
}

async function remove(session: Session, id: string, yes: boolean | undefined): Promise<void> {
  const cache = await openAgentCache(session);
  const inOvn = cache.get(id);
  const deleted = inOvn
    ? await removeChassis(session, cache, inOvn, yes)
    : [await removeSqlAgent(session, id, yes)];
  session.print(deleted, () =>
    deleted
      .map((agent) => terminalSafe(`Deleted ${agent.agent_type} ${agent.id} on ${agent.host}.`))
      .join('\n'),
  );
}

async function removeChassis(
  session: Session,
  cache: AgentCache,
  { id, chassisName, host }: Agent,
  yes: boolean | undefined,
): Promise<NeutronAgent[]> {
  // A dead metadata agent often has a live ovn-controller beside it, whose ports would lose their binding.
  if (cache.get(chassisName)?.alive) {
    await session.confirm(
      `ovn-controller on ${host} is alive. Delete its chassis and unbind its ports?`,
      yes,
    );
  }
  return (await cache.delete(id)).map(toNeutronAgent);
}

async function removeSqlAgent(session: Session, id: string, yes: boolean | undefined): Promise<SqlAgent> {
  const db = await session.db();
  const agent = (await listSqlAgents(db, session.settings)).find((each) => each.id === id);
  if (!agent) throw new AgentNotFoundError(id);
  if (agent.alive) {
    await session.confirm(
      `The ${agent.agent_type} on ${agent.host} is alive. Delete it and its bindings?`,
      yes,
    );
  }
  await deleteSqlAgent(db, id);
  return agent;
}

function fromOvn(agent: Agent): ListedAgent {
  return { api: toNeutronAgent(agent), state: agent.state, lag: agent.lag, replacedBy: agent.replacedBy };
}

function fromSql(agent: SqlAgent): ListedAgent {
  return { api: agent, state: agent.alive ? 'current' : 'dead' };
}

function agentTable(agents: readonly ListedAgent[]): string {
  return table(
    ['HOST', 'TYPE', 'STATE', 'LAG', 'HEARTBEAT', 'ZONES', 'ID', ''],
    agents.map(({ api, state, lag, replacedBy }) => [
      api.host,
      shortType(api),
      state === 'current' ? 'alive' : state,
      lag ?? '-',
      heartbeatAge(api),
      api.availability_zone || '-',
      api.id,
      replacedBy ? `replaced by ${replacedBy}` : api.admin_state_up ? '' : 'disabled',
    ]),
  );
}
