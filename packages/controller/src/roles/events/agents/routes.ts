import { routerExists, type AgentDirectory } from '@ovnkeeper/neutron';
import { toNeutronAgent, type NeutronAgent } from '@ovnkeeper/ovn';
import type { Reply } from '@ovnkeeper/service';
import type { Context } from '../../../context.js';
import { matches, pickFields, unknownFilters } from './query.js';

const agentPaths =
  /^\/v2\.0\/(?:agents(?:\/(?<agent>[^/]+?))?|routers\/(?<router>[^/]+)\/l3-agents)(?:\.json|\/)?$/;

/** Neutron's read-only calls about agents. Without a directory, the server is still starting. */
export async function answerAgentCall(
  url: URL,
  context: Context,
  directory: AgentDirectory | undefined,
): Promise<Reply | undefined> {
  if (url.pathname === '/') return versions(url);
  const routerId = /^\/v2\.0\/routers\/([^/]+)$/.exec(url.pathname)?.[1];
  if (routerId !== undefined) return confirmRouter(decode(routerId), context);
  const groups = agentPaths.exec(url.pathname)?.groups;
  if (!groups) return undefined;
  // A stale replica would show dead agents as alive, or the reverse.
  if (!directory || !context.nb.ready || !context.sb.ready) {
    return failure(503, 'ServiceUnavailable', 'The OVN databases cannot be reached.');
  }

  const query = url.searchParams;
  if (groups.agent !== undefined) return showAgent(decode(groups.agent), query, directory);
  const unknown = unknownFilters(query);
  if (unknown.length > 0) return failure(400, 'HTTPBadRequest', `Unknown filter: ${unknown.join(', ')}`);

  await directory.ovn
    .ping()
    .catch((error: unknown) => context.logger.warn({ error }, 'Could not ping the chassis'));
  const agents =
    groups.router === undefined
      ? (await directory.list()).map(({ api }) => api)
      : gatewaysOf(decode(groups.router), directory.ovn.list().map(toNeutronAgent), context);
  const shown = agents.filter((agent) => matches(agent, query)).map((agent) => pickFields(agent, query));
  return { status: 200, body: { agents: shown } };
}

async function showAgent(id: string, query: URLSearchParams, directory: AgentDirectory): Promise<Reply> {
  const agent = await directory.get(id);
  if (!agent) return failure(404, 'AgentNotFound', `Agent ${id} could not be found.`);
  return { status: 200, body: { agent: pickFields(agent.api, query) } };
}

/** Highest priority first. */
function gatewaysOf(routerId: string, agents: readonly NeutronAgent[], { nb }: Context): NeutronAgent[] {
  const group = nb.rows('HA_Chassis_Group').find(({ name }) => name === `neutron-${routerId}`);
  return (group?.ha_chassis ?? [])
    .flatMap((uuid) => nb.get('HA_Chassis', uuid) ?? [])
    .sort((a, b) => b.priority - a.priority)
    .flatMap(({ chassis_name, priority }) =>
      agents
        .filter(({ id, agent_type }) => id === chassis_name && agent_type === 'OVN Controller Gateway agent')
        .map((agent) => ({ ...agent, ha_chassis_priority: priority })),
    );
}

/** `openstack network agent list --router` looks the router up first. It needs no more than the id. */
async function confirmRouter(id: string, { db }: Context): Promise<Reply> {
  return (await routerExists(db, id))
    ? { status: 200, body: { router: { id } } }
    : failure(404, 'RouterNotFound', `Router ${id} could not be found`);
}

/** OpenStack's clients ask for this before anything else. */
function versions({ origin }: URL): Reply {
  const links = [{ rel: 'self', href: `${origin}/v2.0/` }];
  return { status: 200, body: { versions: [{ id: 'v2.0', status: 'CURRENT', links }] } };
}

function failure(status: number, type: string, message: string): Reply {
  return { status, body: { NeutronError: { type, message, detail: '' } } };
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
