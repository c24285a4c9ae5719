// Seeded users of a real Neutron API: they create, change and delete every kind of resource.
import { waitFor, type OvsdbAccess } from '@ovnkeeper/testbed';
import { createNetwork, createSubnet, networkActions } from './actions/networks.js';
import { bootServer, portActions } from './actions/ports.js';
import { createPolicy, qosActions } from './actions/qos.js';
import { attach, createRouter, routingActions } from './actions/routing.js';
import { createGroup, securityActions } from './actions/security.js';
import { Dice, NothingToPick } from './dice.js';
import { COMPUTE_HOSTS, Hosts } from './hosts.js';
import { CallFailed, NeutronApi, type Resource } from './neutron-api.js';
import { Tenant, type Action, type Surroundings } from './tenant.js';

/** Each action appears ten times for each unit of its weight. */
const LOTTERY = [
  ...networkActions,
  ...portActions,
  ...securityActions,
  ...routingActions,
  ...qosActions,
].flatMap((action) => Array.from({ length: action.weight * 10 }, () => action));

export interface ActivityOptions {
  seed: string;
  /** How many projects work at the same time. */
  clients: number;
  /** Actions that nobody takes. */
  without?: readonly Action['run'][];
}

/**
 * Each client's choices follow from the seed; ids and the order of the clients' calls do not.
 * Calls that the API refuses are part of the activity: they are in `api.calls` with the others.
 */
export class Activity {
  readonly api: NeutronApi;
  readonly #tenants: Tenant[];
  readonly #lottery: Action[];

  private constructor(api: NeutronApi, tenants: Tenant[], lottery: Action[]) {
    this.api = api;
    this.#tenants = tenants;
    this.#lottery = lottery;
  }

  /** Gives an empty cloud five chassis and three external networks, and each client a routed server. */
  static async start(
    cloud: { apiUrl: string; nb: OvsdbAccess; sb: OvsdbAccess },
    { seed, clients, without = [] }: ActivityOptions,
  ): Promise<Activity> {
    const api = new NeutronApi(cloud.apiUrl);
    const hosts = new Hosts(cloud.nb, cloud.sb);
    const dice = new Dice(seed);
    await hosts.register(dice);
    await waitFor(
      'the agents',
      async () => (await api.list('agents', `host=${COMPUTE_HOSTS.at(-1)}`)).length,
    );

    const operator = new Tenant({ api, hosts, externalNetworks: [] }, dice);
    const surroundings: Surroundings = {
      api,
      hosts,
      externalNetworks: await createExternalNetworks(operator),
    };
    const tenants = Array.from(
      { length: clients },
      (_, index) => new Tenant(surroundings, new Dice(`${seed}/${index}`)),
    );
    await Promise.all(tenants.map((tenant) => attempt(tenant, { weight: 1, run: moveIn })));
    return new Activity(
      api,
      tenants,
      LOTTERY.filter((action) => without.every((run) => run !== action.run)),
    );
  }

  /** These clients do nothing more. Returns their projects, whose resources stay. */
  retire(clients: number): string[] {
    return this.#tenants.splice(0, clients).map(({ projectId }) => projectId);
  }

  /** Lets each client take `steps` actions, or fewer if the signal comes first. */
  async run(steps: number, signal?: AbortSignal): Promise<void> {
    const work = async (tenant: Tenant): Promise<void> => {
      for (let step = 0; step < steps && !signal?.aborted; step++)
        await attempt(tenant, tenant.dice.pick(this.#lottery));
    };
    await Promise.all(this.#tenants.map(work));
  }
}

async function attempt(tenant: Tenant, action: Action): Promise<void> {
  try {
    await action.run(tenant);
  } catch (error) {
    if (!(error instanceof CallFailed || error instanceof NothingToPick)) throw error;
  }
}

async function createExternalNetworks(operator: Tenant): Promise<Resource[]> {
  const kinds = [
    { 'provider:network_type': 'flat', 'provider:physical_network': 'physnet1' },
    { 'provider:network_type': 'flat', 'provider:physical_network': 'physnet2', mtu: 1400 },
    { 'provider:network_type': 'geneve' },
  ];
  const policy = await createPolicy(operator);
  const networks: Resource[] = [];
  for (const [index, kind] of kinds.entries()) {
    const qos = index === 1 ? { qos_policy_id: policy.id } : {};
    const network = await operator.create('networks', {
      name: `public${index}`,
      'router:external': true,
      ...kind,
      ...qos,
    });
    const cidr = `198.18.${index}.0/24`;
    const subnet = await operator.create('subnets', {
      network_id: network.id,
      ip_version: 4,
      cidr,
      enable_dhcp: index === 2,
    });
    if (index === 0)
      await operator.create('subnets', { network_id: network.id, ip_version: 6, cidr: '2001:db8:eeee::/64' });
    networks.push({ ...network, subnets: [subnet.id] });
  }
  return networks;
}

async function moveIn(tenant: Tenant): Promise<void> {
  await createGroup(tenant);
  await createPolicy(tenant);
  const network = await createNetwork(tenant, {});
  await attach(tenant, await createRouter(tenant, true), await createSubnet(tenant, network, 4));
  await bootServer(tenant, network);
}
