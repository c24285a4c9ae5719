// Neutron's `ovn-bgp` plugin. Its worker builds a topology from NB and SB, which is checked here and never written.
import {
  hasServicePlugin,
  ovnName,
  type Check,
  type Database,
  type Extension,
  type Finding,
} from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { Observed } from '@ovnkeeper/revision-sync';
import { sql } from 'kysely';
import { concerns, isIgnored, isPastGrace, pluginOptions } from '../plugin.js';

const MAIN_ROUTER = 'bgp-lr-main';
const RESTART = "restart the Neutron service that runs the plugin's worker, once the switches are repaired";

const problem = (id: string, message: string): Finding => ({
  unit: `ovn-bgp:${id}`,
  severity: 'problem',
  message,
});

/** `ConnectRouterToSwitchCommand` */
function isConnected(networkId: string, observed: Observed): boolean {
  const name = ovnName(networkId);
  return (
    observed.find('Logical_Switch_Port', `bgp-lsp-${name}-to-${MAIN_ROUTER}`) !== undefined &&
    observed.find('Logical_Router_Port', `bgp-lrp-${MAIN_ROUTER}-to-${name}`) !== undefined
  );
}

/** What `FullSyncBGPTopologyCommand` makes. */
const topology: Check = {
  id: 'topology',
  async run({ db, settings, observed, chassis, scope }) {
    const lacks = (router: string): boolean => scope === 'all' && !observed.find('Logical_Router', router);
    if (lacks(MAIN_ROUTER))
      return [problem(MAIN_ROUTER, `OVN lacks BGP's topology; to restore it, ${RESTART}`)];

    const flat = await db
      .selectFrom('networksegments')
      .innerJoin('standardattributes', 'standardattributes.id', 'standard_attr_id')
      .select('network_id')
      .where('network_type', '=', 'flat')
      .where(isPastGrace(settings))
      .execute();
    return [
      ...chassis()
        .filter(({ name }) => lacks(`bgp-lr-${name}`))
        .map(({ name, hostname }) =>
          problem(name, `OVN lacks BGP's router for ${hostname}; to restore it, ${RESTART}`),
        ),
      ...flat
        .filter(({ network_id: id }) => concerns(scope, [`network:${id}`]) && !isConnected(id, observed))
        .map(({ network_id: id }) =>
          problem(
            id,
            `this provider network is not connected to ${MAIN_ROUTER}; to restore that, ${RESTART}`,
          ),
        ),
    ];
  },
};

/** What `LeakSubnetCommand` makes. The worker does not make it again. */
const leakedSubnets: Check = {
  id: 'leaked-subnets',
  async run({ db, observed, scope }) {
    const routes = observed.find<nb.LogicalRouter>('Logical_Router', MAIN_ROUTER)?.row.static_routes ?? [];
    const prefixes = new Set(
      routes.map(
        (uuid) =>
          observed.get<nb.LogicalRouterStaticRoute>('Logical_Router_Static_Route', uuid)?.row.ip_prefix,
      ),
    );
    const remedy = `once ${MAIN_ROUTER} is there, set the subnet's leak_routes to false and then to true`;
    return (await readLeaked(db))
      .filter(({ id, network_id }) => concerns(scope, [`subnet:${id}`, `network:${network_id}`]))
      .filter(({ cidr, network_id }) => !prefixes.has(cidr) || !isConnected(network_id, observed))
      .map(({ id, cidr }) =>
        problem(id, `the subnet ${cidr} is not leaked to BGP; to restore that, ${remedy}`),
      );
  },
};

async function readLeaked(db: Database): Promise<{ id: string; network_id: string; cidr: string }[]> {
  // Before 2026.2 the plugin has no table.
  const { rows } = await sql`show tables like 'subnet_bgp_leak_routes'`.execute(db);
  if (rows.length === 0) return [];
  return db
    .withTables<{ subnet_bgp_leak_routes: { subnet_id: string } }>()
    .selectFrom('subnet_bgp_leak_routes')
    .innerJoin('subnets', 'id', 'subnet_id')
    .select(['id', 'network_id', 'cidr'])
    .$castTo<{ id: string; network_id: string; cidr: string }>()
    .execute();
}

export const bgp: Extension = {
  name: 'ovn-bgp',
  enabled: (settings) => hasServicePlugin(settings, 'ovn-bgp') && !isIgnored(settings, 'ovn-bgp'),
  options: pluginOptions,
  checks: [topology, leakedSubnets],
};
