// Neutron's `ovn-bgp` plugin. Its worker builds a topology from NB and SB, which is checked here and never written.
import {
  hasServicePlugin,
  optionsOf,
  ovnName,
  type Check,
  type Database,
  type Extension,
  type Finding,
  type Settings,
} from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { Observed } from '@ovnkeeper/revision-sync';
import { sql } from 'kysely';
import { BGP_MAIN_ROUTER, concerns, isIgnored, isPastGrace, pluginOptions } from '../plugin.js';

const RESTART = "restart the Neutron service that runs the plugin's worker, once the switches are repaired";

const problem = (id: string, message: string): Finding => ({
  unit: `ovn-bgp:${id}`,
  severity: 'problem',
  message,
});

/** `get_main_router_name`. From 2026.2 the name is fixed, though the files may still have the option. */
function mainRouter(settings: Settings, observed: Observed): string {
  const named = optionsOf(pluginOptions, settings).bgp.main_router_name;
  return [named, BGP_MAIN_ROUTER].find((name) => observed.find('Logical_Router', name)) ?? named;
}

/** `ConnectRouterToSwitchCommand` */
function isConnected(main: string, networkId: string, observed: Observed): boolean {
  const name = ovnName(networkId);
  return (
    observed.find('Logical_Switch_Port', `bgp-lsp-${name}-to-${main}`) !== undefined &&
    observed.find('Logical_Router_Port', `bgp-lrp-${main}-to-${name}`) !== undefined
  );
}

/** What `FullSyncBGPTopologyCommand` makes. */
const topology: Check = {
  id: 'topology',
  async run({ db, settings, observed, chassis, scope }) {
    const main = mainRouter(settings, observed);
    const lacks = (router: string): boolean => scope === 'all' && !observed.find('Logical_Router', router);
    if (lacks(main)) return [problem(main, `OVN lacks BGP's topology; to restore it, ${RESTART}`)];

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
        .filter(
          ({ network_id: id }) => concerns(scope, [`network:${id}`]) && !isConnected(main, id, observed),
        )
        .map(({ network_id: id }) =>
          problem(id, `this provider network is not connected to ${main}; to restore that, ${RESTART}`),
        ),
    ];
  },
};

/** What `LeakSubnetCommand` makes. The worker does not make it again. */
const leakedSubnets: Check = {
  id: 'leaked-subnets',
  async run({ db, settings, observed, scope }) {
    const main = mainRouter(settings, observed);
    const routes = observed.find<nb.LogicalRouter>('Logical_Router', main)?.row.static_routes ?? [];
    const prefixes = new Set(
      routes.map(
        (uuid) =>
          observed.get<nb.LogicalRouterStaticRoute>('Logical_Router_Static_Route', uuid)?.row.ip_prefix,
      ),
    );
    const remedy = `once ${main} is there, set the subnet's leak_routes to false and then to true`;
    return (await readLeaked(db))
      .filter(({ id, network_id }) => concerns(scope, [`subnet:${id}`, `network:${network_id}`]))
      .filter(({ cidr, network_id }) => !prefixes.has(cidr) || !isConnected(main, network_id, observed))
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
  sqlTables: ['subnet_bgp_leak_routes'],
  enabled: (settings) => hasServicePlugin(settings, 'ovn-bgp') && !isIgnored(settings, 'ovn-bgp'),
  options: pluginOptions,
  checks: [topology, leakedSubnets],
};
