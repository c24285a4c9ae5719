// Writes the SQL rows that Neutron's API would for each kind of resource, on top of the recorded cloud `basic`.
import { hash } from 'node:crypto';

type Value = string | number | null;

export interface Network {
  id: string;
  segmentId: string;
  subnetId: string;
  ipamId: string;
  /** The first address of the subnet, as a number, and how many have been given out. */
  base: number;
  used: number;
}

export interface Port {
  id: string;
  address: string;
}

interface PortOptions {
  project: string;
  owner: string;
  deviceId: string;
  name?: string;
  host?: string;
  groups?: readonly string[];
}

const CREATED = '2026-01-01 00:00:00';
const VIF_DETAILS =
  '{"port_filter": true, "connectivity": "l2", "bridge_name": "br-int", "datapath_type": "system"}';
/** Those of `basic`, which all reach its physical network. */
const HOSTS = ['compute1', 'compute2', 'gateway1'];
const ROWS_PER_STATEMENT = 2000;

export function dotted(address: number): string {
  return [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join('.');
}

export class CloudRows {
  /** By the start of their INSERT statement. */
  readonly #rows = new Map<string, string[]>();
  #ids = 0;
  #attributes = 1000;
  #ports = 0;
  #vni = 2000;

  /** Looks random, and is the same on every run. */
  id(): string {
    const digits = hash('sha1', String(this.#ids++));
    return digits.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5');
  }

  network(project: string, name: string, base: number, prefixLength: number, physnet?: string): Network {
    const network = {
      id: this.id(),
      segmentId: this.id(),
      subnetId: this.id(),
      ipamId: this.id(),
      base,
      used: 0,
    };
    const { id: network_id, subnetId: subnet_id, ipamId: ipam_subnet_id } = network;
    const owned = { project_id: project, name };
    const flags = { status: 'ACTIVE', admin_state_up: 1, vlan_transparent: 0, qinq: 0 };
    this.#resource('networks', 'networks', {
      id: network_id,
      ...owned,
      ...flags,
      mtu: physnet ? 1500 : 1442,
    });
    this.#add('networksecuritybindings', { network_id, port_security_enabled: 1 });
    if (physnet) this.#add('externalnetworks', { network_id });
    this.#resource('networksegments', undefined, {
      id: network.segmentId,
      network_id,
      network_type: physnet ? 'vlan' : 'geneve',
      physical_network: physnet ?? null,
      segmentation_id: physnet ? 4000 : ++this.#vni,
    });
    for (const host of physnet ? HOSTS : [])
      this.#add('segmenthostmappings', { segment_id: network.segmentId, host });

    const cidr = `${dotted(base)}/${prefixLength}`;
    const addressing = { ip_version: 4, cidr, gateway_ip: dotted(base + 1), enable_dhcp: physnet ? 0 : 1 };
    this.#resource('subnets', 'subnets', { id: subnet_id, ...owned, network_id, ...addressing });
    this.#add('dnsnameservers', { subnet_id, address: '192.0.2.53' });
    const pool = { first_ip: dotted(base + 2), last_ip: dotted(base + 2 ** (32 - prefixLength) - 2) };
    this.#add('ipallocationpools', { id: this.id(), subnet_id, ...pool });
    this.#add('ipamsubnets', { id: ipam_subnet_id, neutron_subnet_id: subnet_id });
    this.#add('ipamallocationpools', { id: this.id(), ipam_subnet_id, ...pool });

    const metadata = { project, owner: 'network:distributed', deviceId: `ovnmeta-${network_id}` };
    this.port(network, metadata, physnet ? null : undefined);
    return network;
  }

  /** `address` is the next free one by default; null means none. */
  port(
    network: Network,
    options: PortOptions,
    address: string | null = dotted(network.base + 2 + network.used++),
  ): Port {
    const { project, owner, deviceId, name = '', host = '', groups = [] } = options;
    const port_id = this.id();
    const serial = (++this.#ports).toString(16).padStart(6, '0');
    this.#resource('ports', owner === 'network:floatingip' ? undefined : 'ports', {
      id: port_id,
      project_id: project,
      name,
      network_id: network.id,
      mac_address: `fa:16:3f${serial.replace(/../g, ':$&')}`,
      admin_state_up: 1,
      status: 'DOWN',
      device_id: deviceId,
      device_owner: owner,
      ip_allocation: 'immediate',
    });
    if (owner.startsWith('network:router_')) {
      this.#revision(port_id, 'router_ports');
      this.#add('routerports', { router_id: deviceId, port_id, port_type: owner });
    }
    this.#add('portsecuritybindings', {
      port_id,
      port_security_enabled: owner.startsWith('network:') ? 0 : 1,
    });
    this.#add('portuplinkstatuspropagation', { port_id });
    const binding = host
      ? { vif_type: 'ovs', vif_details: VIF_DETAILS }
      : { vif_type: 'unbound', vif_details: '' };
    this.#add('ml2_port_bindings', { port_id, host, ...binding });
    if (host)
      this.#add('ml2_port_binding_levels', {
        port_id,
        host,
        level: 0,
        driver: 'ovn',
        segment_id: network.segmentId,
      });
    const unpublished = {
      current_dns_name: '',
      current_dns_domain: '',
      previous_dns_name: '',
      previous_dns_domain: '',
    };
    if (name) this.#add('portdnses', { port_id, dns_name: name, ...unpublished });
    for (const security_group_id of groups)
      this.#add('securitygroupportbindings', { port_id, security_group_id });
    if (address) {
      this.#add('ipallocations', {
        port_id,
        ip_address: address,
        subnet_id: network.subnetId,
        network_id: network.id,
      });
      this.#add('ipamallocations', {
        ip_address: address,
        status: 'ALLOCATED',
        ipam_subnet_id: network.ipamId,
      });
    }
    return { id: port_id, address: address ?? '' };
  }

  securityGroup(project: string, name: string): string {
    const id = this.id();
    this.#resource('securitygroups', 'security_groups', { id, project_id: project, name });
    if (name === 'default')
      this.#add('default_security_group', { project_id: project, security_group_id: id });
    for (const ethertype of ['IPv4', 'IPv6']) this.rule(project, id, { direction: 'egress', ethertype });
    return id;
  }

  rule(project: string, groupId: string, columns: Record<string, Value>): void {
    const usual = {
      id: this.id(),
      project_id: project,
      security_group_id: groupId,
      direction: 'ingress',
      ethertype: 'IPv4',
    };
    this.#resource('securitygrouprules', 'security_group_rules', { ...usual, ...columns });
  }

  router(project: string, external: Network, internal: readonly Network[]): string {
    const id = this.id();
    const gateway = this.port(external, { project: '', owner: 'network:router_gateway', deviceId: id });
    const state = { status: 'ACTIVE', admin_state_up: 1, gw_port_id: gateway.id };
    this.#resource('routers', 'routers', { id, project_id: project, name: 'router', ...state });
    this.#add('router_extra_attributes', { router_id: id, ha: 1, availability_zone_hints: '[]' });
    this.#add('providerresourceassociations', { provider_name: 'ovn', resource_id: id });
    for (const network of internal)
      this.port(
        network,
        { project, owner: 'network:router_interface', deviceId: id },
        dotted(network.base + 1),
      );
    return id;
  }

  route(routerId: string, destination: string, nexthop: string): void {
    this.#add('routerroutes', { router_id: routerId, destination, nexthop });
  }

  floatingIp(project: string, external: Network, routerId: string, target: Port): void {
    const id = this.id();
    const port = this.port(external, { project: '', owner: 'network:floatingip', deviceId: id });
    this.#resource('floatingips', 'floatingips', {
      id,
      project_id: project,
      floating_ip_address: port.address,
      floating_network_id: external.id,
      floating_port_id: port.id,
      fixed_port_id: target.id,
      fixed_ip_address: target.address,
      router_id: routerId,
      status: 'ACTIVE',
    });
  }

  /** A script for each table, which needs no other to have run. */
  *scripts(): Generator<string> {
    for (const [start, rows] of this.#rows) {
      const statements = ['SET foreign_key_checks = 0', 'START TRANSACTION'];
      for (let at = 0; at < rows.length; at += ROWS_PER_STATEMENT)
        statements.push(start + rows.slice(at, at + ROWS_PER_STATEMENT).join(','));
      yield `${statements.join(';\n')};\nCOMMIT;\n`;
    }
  }

  #resource(
    table: string,
    revisionType: string | undefined,
    row: { id: string } & Record<string, Value>,
  ): void {
    const id = ++this.#attributes;
    const times = { created_at: CREATED, updated_at: CREATED };
    this.#add('standardattributes', {
      id,
      resource_type: table,
      description: '',
      revision_number: 1,
      ...times,
    });
    this.#add(table, { ...row, standard_attr_id: id });
    if (revisionType) this.#revision(row.id, revisionType);
  }

  /** For the resource that was added last. */
  #revision(resource_uuid: string, resource_type: string): void {
    const standard_attr_id = this.#attributes;
    this.#add('ovn_revision_numbers', {
      standard_attr_id,
      resource_uuid,
      resource_type,
      revision_number: 1,
      created_at: CREATED,
    });
  }

  /** No value here has a single quote or a backslash. */
  #add(table: string, row: Record<string, Value>): void {
    const start = `INSERT INTO ${table} (${Object.keys(row).join(',')}) VALUES `;
    const values = Object.values(row).map((value) =>
      typeof value === 'string' ? `'${value}'` : String(value),
    );
    const rows = this.#rows.get(start) ?? [];
    rows.push(`(${values.join(',')})`);
    this.#rows.set(start, rows);
  }
}
