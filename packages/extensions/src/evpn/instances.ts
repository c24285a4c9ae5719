import { revisionColumns, rowsWhere, type Database, type Selection } from '@ovnkeeper/neutron';

type Tables = {
  evpn_l3_instances: { router_id: string; mapping_id: string };
  vni_vlan_mapping: { id: string; vni_allocation_id: string; vlan_allocation_id: string };
  vni_allocations: { id: string; vni: number };
  vlan_allocations: { id: string; vlan_id: number };
  evpn_advertised_ports: { port_id: string; network_id: string };
  evpn_networks: { network_id: string; router_id: string };
};

/** A router that has a VNI. */
export interface Instance {
  routerId: string;
  name: string | null;
  vni: number;
  vlan: number;
  changedAt: number;
}

export function readInstances(db: Database, by: 'router_id' | 'vni', ids: Selection): Promise<Instance[]> {
  const query = db
    .withTables<Tables>()
    .selectFrom('evpn_l3_instances')
    .innerJoin('vni_vlan_mapping as mapping', 'mapping.id', 'mapping_id')
    .innerJoin('vni_allocations', 'vni_allocations.id', 'vni_allocation_id')
    .innerJoin('vlan_allocations', 'vlan_allocations.id', 'vlan_allocation_id')
    .innerJoin('routers', 'routers.id', 'router_id')
    .innerJoin('standardattributes', 'standardattributes.id', 'standard_attr_id')
    .select(['router_id as routerId', 'name', 'vni', 'vlan_id as vlan', ...revisionColumns]);
  return rowsWhere(query, by, ids);
}

/** The interfaces that were added with `advertise_host`. */
export function readAdvertised(
  db: Database,
  routerIds: Selection,
): Promise<{ router_id: string; port_id: string }[]> {
  const query = db
    .withTables<Tables>()
    .selectFrom('evpn_advertised_ports as advertised')
    .innerJoin('evpn_networks', 'evpn_networks.network_id', 'advertised.network_id')
    .select(['router_id', 'port_id']);
  return rowsWhere(query, 'router_id', routerIds);
}
