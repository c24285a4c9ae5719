import type { Resource } from '../neutron-api.js';
import { addressIn, ipv4Addresses, type Action, type FixedIp, type Tenant } from '../tenant.js';

interface Gateway {
  network_id: string;
  external_fixed_ips: FixedIp[];
}

// Zed has one gateway at most, and no list.
const gatewaysOf = (router: Resource): Gateway[] =>
  (router.external_gateways ?? [router.external_gateway_info ?? []].flat()) as Gateway[];
const hasGateway = (router: Resource): boolean => gatewaysOf(router).length > 0;
const forwardingsOf = (floatingIp: Resource): string => `floatingips/${floatingIp.id}/port_forwardings`;

function gatewayInfo({ dice, externalNetworks }: Tenant): object {
  const network = dice.pick(externalNetworks);
  const address = { subnet_id: (network.subnets as string[])[0] };
  return {
    network_id: network.id,
    enable_snat: dice.chance(80),
    ...dice.maybe(10, { external_fixed_ips: [address, address] }),
  };
}

export function createRouter(tenant: Tenant, withGateway = tenant.dice.chance(70)): Promise<Resource> {
  const { dice } = tenant;
  return tenant.create('routers', {
    name: dice.name(),
    admin_state_up: dice.chance(90),
    enable_default_route_ecmp: dice.chance(40),
    enable_default_route_bfd: dice.chance(30),
    ...dice.maybe(25, { availability_zone_hints: dice.some(['az2', 'az1'], 2) }),
    ...(withGateway ? { external_gateway_info: gatewayInfo(tenant) } : {}),
  });
}

async function act(tenant: Tenant, router: Resource, action: string, fields: object): Promise<void> {
  const path = `routers/${router.id}/${action}`;
  const reply = await tenant.api.request<{ router: Resource }>('PUT', path, { router: fields });
  tenant.remember('routers', { ...router, ...reply.router });
}

function updateRouter(tenant: Tenant): Promise<Resource> {
  const { dice } = tenant;
  const router = tenant.pick('routers');
  const sameGateway = {
    network_id: (gatewaysOf(router)[0] ?? { network_id: dice.pick(tenant.externalNetworks).id }).network_id,
  };
  const change = dice.pick([
    { name: dice.name(), admin_state_up: dice.chance(70) },
    { enable_default_route_bfd: !router.enable_default_route_bfd },
    { enable_default_route_ecmp: !router.enable_default_route_ecmp },
    { external_gateway_info: {} },
    { external_gateway_info: gatewayInfo(tenant) },
    { external_gateway_info: { ...sameGateway, enable_snat: dice.chance(50) } },
    { external_gateway_info: { ...sameGateway, qos_policy_id: tenant.idOrNull('qos/policies') } },
    { routes: dice.some(router.routes as object[], 2) },
  ]);
  return tenant.update('routers', router, change);
}

export function changeGateways(tenant: Tenant): Promise<void> {
  const { dice } = tenant;
  const router = tenant.pick('routers', hasGateway);
  const [verb, gateway] = dice.chance(65)
    ? ['add', { network_id: dice.pick(tenant.externalNetworks).id }]
    : ['remove', dice.pick(gatewaysOf(router))];
  return act(tenant, router, `${verb}_external_gateways`, { external_gateways: [gateway] });
}

/** Interfaces are remembered under their subnet's id. */
export async function attach(tenant: Tenant, router: Resource, subnet: Resource): Promise<void> {
  const port =
    subnet.gateway_ip && tenant.dice.chance(80)
      ? undefined
      : await tenant.api.create('ports', {
          project_id: tenant.projectId,
          network_id: subnet.network_id,
          fixed_ips: [{ subnet_id: subnet.id }],
        });
  const target = port ? { port_id: port.id } : { subnet_id: subnet.id };
  try {
    await tenant.api.request('PUT', `routers/${router.id}/add_router_interface`, target);
  } catch (error) {
    if (port) tenant.remember('ports', port);
    throw error;
  }
  tenant.remember('interfaces', { ...subnet, router_id: router.id });
}

function attachAnySubnet(tenant: Tenant): Promise<void> {
  const attached = new Set(tenant.all('interfaces').map(({ id }) => id));
  return attach(
    tenant,
    tenant.pick('routers'),
    tenant.pick('subnets', ({ id }) => !attached.has(id)),
  );
}

async function moveInterface(tenant: Tenant): Promise<void> {
  const link = tenant.pick('interfaces');
  const [port] = await tenant.api.list(
    'ports',
    `device_id=${link.router_id}&fixed_ips=subnet_id%3D${link.id}`,
  );
  const address = { subnet_id: link.id, ip_address: addressIn(link, tenant.dice.between(210, 230)) };
  if (port) await tenant.api.update('ports', port.id, { name: tenant.dice.name(), fixed_ips: [address] });
}

async function detach(tenant: Tenant, link: Resource): Promise<void> {
  await tenant.api.request('PUT', `routers/${link.router_id}/remove_router_interface`, {
    subnet_id: link.id,
  });
  tenant.forget('interfaces', link);
}

async function deleteRouter(tenant: Tenant): Promise<void> {
  const router = tenant.pick('routers');
  const onRouter = (item: Resource): boolean => item.router_id === router.id;
  for (const floatingIp of tenant.all('floatingips', onRouter))
    await tenant.delete('floatingips', floatingIp);
  if ((router.routes as object[]).length > 0) await tenant.update('routers', router, { routes: [] });
  for (const link of tenant.all('interfaces', onRouter)) await detach(tenant, link);
  await tenant.delete('routers', router);
}

function addRoutes(tenant: Tenant): Promise<void> {
  const { dice } = tenant;
  const link = tenant.pick('interfaces');
  const router = tenant.pick('routers', ({ id }) => id === link.router_id);
  const destination =
    link.ip_version === 4
      ? `172.${dice.between(22, 31)}.${tenant.serial()}.0/24`
      : `2001:db8:f${dice.hex(3)}::/48`;
  const routes = [240, 241]
    .slice(dice.between(0, 1))
    .map((host) => ({ destination, nexthop: addressIn(link, host) }));
  return dice.chance(60)
    ? act(tenant, router, 'add_extraroutes', { routes })
    : tenant
        .update('routers', router, { routes: [...(router.routes as object[]), ...routes] })
        .then(() => undefined);
}

function removeRoute(tenant: Tenant): Promise<void> {
  const router = tenant.pick('routers', ({ routes }) => (routes as object[]).length);
  return act(tenant, router, 'remove_extraroutes', { routes: [tenant.dice.pick(router.routes as object[])] });
}

/** A port's address that a router joins to an external network. */
function reachableAddress(
  tenant: Tenant,
  networkId?: string,
): { port: Resource; address: string; networkId: string } {
  const routers = new Map(tenant.all('routers').map((router) => [router.id, router]));
  const links = new Map(tenant.all('interfaces').map((link) => [link.id, routers.get(link.router_id)]));
  const candidates = tenant.all('ports').flatMap((port) =>
    ipv4Addresses(port).flatMap(({ subnet_id, ip_address }) => {
      const router = links.get(subnet_id);
      return (router ? gatewaysOf(router) : []).map((gateway) => ({
        port,
        address: ip_address,
        networkId: gateway.network_id,
      }));
    }),
  );
  return tenant.dice.pick(candidates.filter((each) => !networkId || each.networkId === networkId));
}

function createFloatingIp(tenant: Tenant): Promise<Resource> {
  const { dice } = tenant;
  const { port, address, networkId } = reachableAddress(tenant);
  return tenant.create('floatingips', {
    floating_network_id: networkId,
    ...dice.maybe(75, { port_id: port.id, fixed_ip_address: address }),
    ...dice.maybe(40, { qos_policy_id: tenant.idOrNull('qos/policies') }),
  });
}

function updateFloatingIp(tenant: Tenant): Promise<Resource> {
  const floatingIp = tenant.pick('floatingips');
  const { port, address } = reachableAddress(tenant, floatingIp.floating_network_id);
  const change = tenant.dice.pick([
    { port_id: port.id, fixed_ip_address: address },
    { port_id: port.id, fixed_ip_address: address },
    { port_id: null },
    { qos_policy_id: tenant.idOrNull('qos/policies') },
  ]);
  return tenant.update('floatingips', floatingIp, change);
}

function forwardedPorts({ dice }: Tenant): object {
  const [outside, inside] = [dice.between(1, 60_000), dice.between(1, 60_000)];
  return dice.pick([
    { external_port: outside, internal_port: inside },
    { external_port: outside, internal_port: inside },
    { external_port_range: `${outside}:${outside + 2}`, internal_port_range: `${inside}:${inside + 2}` },
    { external_port_range: `${outside}:${outside + 1}`, internal_port_range: `${inside}` },
  ]);
}

async function createForwarding(tenant: Tenant): Promise<void> {
  const { port, address, networkId } = reachableAddress(tenant);
  const floatingIp =
    tenant.all('floatingips', (each) => !each.port_id && each.floating_network_id === networkId)[0] ??
    (await tenant.create('floatingips', { floating_network_id: networkId }));
  await tenant.create(forwardingsOf(floatingIp), {
    protocol: tenant.dice.pick(['tcp', 'udp']),
    internal_port_id: port.id,
    internal_ip_address: address,
    ...forwardedPorts(tenant),
  });
}

function changeForwarding(tenant: Tenant): Promise<unknown> {
  const { dice } = tenant;
  const collection = forwardingsOf(
    tenant.pick('floatingips', (each) => tenant.all(forwardingsOf(each)).length),
  );
  const forwarding = tenant.pick(collection);
  if (dice.chance(40)) return tenant.delete(collection, forwarding);
  return tenant.update(
    collection,
    forwarding,
    dice.pick([{ protocol: dice.pick(['tcp', 'udp']) }, forwardedPorts(tenant)]),
  );
}

export const routingActions: Action[] = [
  { weight: 2, run: (tenant) => createRouter(tenant) },
  { weight: 4, run: updateRouter },
  { weight: 2, run: changeGateways },
  { weight: 0.7, run: deleteRouter },
  { weight: 5, run: attachAnySubnet },
  { weight: 1.5, run: (tenant) => detach(tenant, tenant.pick('interfaces')) },
  { weight: 1, run: moveInterface },
  { weight: 3, run: addRoutes },
  { weight: 1, run: removeRoute },
  { weight: 4, run: createFloatingIp },
  { weight: 3, run: updateFloatingIp },
  { weight: 1.5, run: (tenant) => tenant.delete('floatingips', tenant.pick('floatingips')) },
  { weight: 3, run: createForwarding },
  { weight: 2, run: changeForwarding },
];
