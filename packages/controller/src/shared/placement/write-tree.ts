import { PlacementRefusal, type Inventory, type PlacementApi, type Provider } from './api.js';
import {
  agentProvider,
  bandwidthClasses,
  deviceProvider,
  deviceUuid,
  isOurTrait,
  type DesiredProvider,
  type Device,
  type Driver,
} from './providers.js';

/** What one driver offers on one hypervisor. */
export interface Tree {
  readonly driver: Driver;
  readonly hypervisor: string;
  readonly devices: readonly Device[];
  /** Whether to delete the providers of devices that are not among `devices`. */
  readonly deletesOthers: boolean;
}

/** What Placement fills in for a field that is left out. */
const inventoryDefaults = {
  reserved: 0,
  min_unit: 1,
  max_unit: 2 ** 31 - 1,
  step_size: 1,
  allocation_ratio: 1,
};

/**
 * Writes only what differs from `existing`, which holds at least the hypervisor's tree. Gives what Placement
 * does not accept yet; one refusal holds up nothing else. Throws when Placement cannot be reached.
 */
export async function writeTree(
  api: PlacementApi,
  tree: Tree,
  existing: readonly Provider[],
): Promise<string[]> {
  const { driver, hypervisor, devices } = tree;
  const refusals: string[] = [];
  const attempt = (work: Promise<void>): Promise<void> =>
    work.catch((error: unknown) => {
      if (!(error instanceof PlacementRefusal)) throw error;
      refusals.push(error.message);
    });

  const agent = agentProvider(driver, hypervisor);
  for (const { uuid, name } of existing.filter((each) => each.parent_provider_uuid === agent.uuid)) {
    const device = name.slice(agent.name.length + 1);
    const isOurs = uuid === deviceUuid(driver, hypervisor, device);
    if (isOurs && !devices.some((each) => each.name === device) && tree.deletesOthers) {
      await attempt(api.deleteProvider(uuid));
    }
  }
  if (devices.length === 0) return refusals;

  const root = existing.find(({ name }) => name === hypervisor);
  if (!root) return [...refusals, `Placement has no provider for the hypervisor ${hypervisor}`];
  await attempt(writeProvider(api, agent, root.uuid, existing));
  for (const device of devices) {
    await attempt(writeProvider(api, deviceProvider(driver, hypervisor, device), agent.uuid, existing));
  }
  return refusals;
}

async function writeProvider(
  api: PlacementApi,
  { uuid, name, traits, inventories }: DesiredProvider,
  parent: string,
  existing: readonly Provider[],
): Promise<void> {
  const found = existing.find((provider) => provider.uuid === uuid);
  if (found?.name !== name || found.parent_provider_uuid !== parent) {
    await api.saveProvider({ uuid, name, parent_provider_uuid: parent });
  }

  await api.edit(uuid, 'traits', async (present) => {
    const wanted = new Set([...traits, ...present.filter((trait) => !isOurTrait(trait))]);
    if (wanted.size === present.length && present.every((trait) => wanted.has(trait))) return undefined;
    await api.defineTraits(traits);
    return [...wanted];
  });

  if (!inventories) return;
  const ourClasses: string[] = Object.values(bandwidthClasses);
  await api.edit(uuid, 'inventories', (present) => {
    if (ourClasses.every((each) => isSameInventory(present[each], inventories[each]))) return undefined;
    const others = Object.entries(present).filter(([each]) => !ourClasses.includes(each));
    return { ...Object.fromEntries(others), ...inventories };
  });
}

function isSameInventory(present: Inventory | undefined, wanted: Inventory | undefined): boolean {
  if (!present || !wanted) return present === wanted;
  const stored: Inventory = { ...inventoryDefaults, ...present };
  return Object.entries({ ...inventoryDefaults, ...wanted }).every(([field, value]) => {
    // MySQL keeps the ratio as a FLOAT, which has six digits.
    const tolerance = field === 'allocation_ratio' ? value * 1e-5 : 0;
    return Math.abs((stored[field] ?? NaN) - value) <= tolerance;
  });
}
