// Neutron's `evpn` plugin.
import {
  groupBy,
  hasServicePlugin,
  idsOfKind,
  ovnName,
  ownFields,
  routerPortName,
  type Addition,
  type Extension,
  type Selection,
  type Source,
} from '@ovnkeeper/neutron';
import { keep, keepIf, type UnitKey } from '@ovnkeeper/revision-sync';
import { isIgnored, pluginOptions } from '../plugin.js';
import { readAdvertised, readInstances, type Instance } from './instances.js';
import { evpnTables, projectRouter, projectSwitch } from './rows.js';

const REDISTRIBUTE = 'dynamic-routing-redistribute';
const AS_HOSTS = 'connected-as-host';

const routerFields = ownFields('Logical_Router', {
  keys: { options: ['dynamic-routing', 'dynamic-routing-vrf-id', 'dynamic-routing-vrf-name'] },
});
const portFields = ownFields('Logical_Router_Port', { keys: { options: [REDISTRIBUTE] } });

const unitsOf = ({ routerId, vni }: Instance): UnitKey[] => [`evpnRouter:${routerId}`, `evpnSwitch:${vni}`];

export const evpn: Extension = {
  name: 'evpn',
  sqlTables: [
    'evpn_advertised_ports',
    'evpn_l3_instances',
    'evpn_networks',
    'vlan_allocations',
    'vni_allocations',
    'vni_vlan_mapping',
  ],
  enabled: (settings) => hasServicePlugin(settings, 'evpn') && !isIgnored(settings, 'evpn'),
  options: pluginOptions,
  tables: evpnTables,
  fields: [routerFields, portFields],
  kinds: {
    evpnRouter: {
      after: 'router',
      parseId: (text) => text.toLowerCase(),
      async load(ids, source) {
        const byId = groupBy(await readInstances(source.sql, 'router_id', ids), ({ routerId }) => routerId);
        return {
          ids: () => byId.keys(),
          project: (id) => byId.get(id)?.map((each) => projectRouter(each, source))[0] ?? { rows: [] },
        };
      },
    },
    evpnSwitch: {
      after: 'evpnRouter',
      async load(ids, { sql }) {
        const byId = groupBy(await readInstances(sql, 'vni', ids), ({ vni }) => String(vni));
        return {
          ids: () => byId.keys(),
          project: (id) => byId.get(id)?.map(projectSwitch)[0] ?? { rows: [] },
        };
      },
    },
  },
  additions: { router: loadRouterOptions },
  widen: async (units, db) =>
    (await readInstances(db, 'router_id', idsOfKind(units, 'router'))).flatMap(unitsOf),
};

async function loadRouterOptions(
  ids: Selection,
  { sql, observed }: Source,
): Promise<(id: string) => Addition> {
  const instances = groupBy(await readInstances(sql, 'router_id', ids), ({ routerId }) => routerId);
  const advertised = groupBy(await readAdvertised(sql, ids), (row) => row.router_id);
  return (id) => {
    const [instance] = instances.get(id) ?? [];
    // On any other router these options are an operator's.
    const options = {
      'dynamic-routing': instance ? 'true' : keep<string>(),
      'dynamic-routing-vrf-id': instance ? String(instance.vni) : keep<string>(),
      // `evpn_vrf_name`
      'dynamic-routing-vrf-name': instance ? `vr${id}`.slice(0, 15) : keep<string>(),
    };
    const unadvertised = keepIf<string>((value) => !instance || value !== AS_HOSTS, undefined);
    const wanted = advertised.get(id)?.map((row) => routerPortName(row.port_id)) ?? [];
    const present = observed
      .ownedBy(`router:${id}`)
      .flatMap(({ table, key }) => (table === 'Logical_Router_Port' && key) || []);
    return {
      amends: [
        routerFields.row(ovnName(id), { options }),
        ...[...new Set([...wanted, ...present])].map((name) =>
          portFields.row(name, {
            options: { [REDISTRIBUTE]: wanted.includes(name) ? AS_HOSTS : unadvertised },
          }),
        ),
      ],
      related: () => (instance ? unitsOf(instance) : []),
    };
  };
}
