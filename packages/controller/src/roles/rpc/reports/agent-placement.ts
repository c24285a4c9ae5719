import { readAgent, setResourcesSynced } from '@ovnkeeper/neutron';
import { describeError } from '@ovnkeeper/service';
import * as v from 'valibot';
import type { Turn } from '../../../context.js';
import { PlacementApi } from '../../../shared/placement/api.js';
import type { Device } from '../../../shared/placement/providers.js';
import { writeTree } from '../../../shared/placement/write-tree.js';
import { SRIOV_AGENT } from '../agent-kinds.js';
import { sriovVnicTypes } from '../devices/sriov-binding.js';

const SRIOV_UUID_NAMESPACE = '87f1895c-73bb-11e8-9008-c4d987b2a692';

const kilobits = v.nullish(v.number());
const offer = v.object({
  device_mappings: v.record(v.string(), v.array(v.string())),
  resource_provider_bandwidths: v.record(v.string(), v.object({ egress: kilobits, ingress: kilobits })),
  resource_provider_hypervisors: v.optional(v.record(v.string(), v.string())),
  resource_provider_inventory_defaults: v.optional(v.record(v.string(), v.number()), {}),
});

/**
 * Tells Placement the bandwidth of a host's SR-IOV devices, and records in `resources_synced` whether
 * it took all of it. Until it has, each report of the agent brings another try.
 */
export async function reportToPlacement(host: string, turn: Turn): Promise<void> {
  const { db, settings, services, logger, signal } = turn;
  const agent = await readAgent(db, SRIOV_AGENT, host);
  if (!agent || !services.placement) return;
  const parsed = v.safeParse(offer, agent.configurations);
  if (!parsed.success) {
    const missing = v.getDotPath(parsed.issues[0]);
    return logger.warn({ host, setting: missing }, 'an SR-IOV agent reports no usable bandwidth settings');
  }

  const api = new PlacementApi(services.placement, signal);
  const problems = await writeOffer(api, parsed.output, host, sriovVnicTypes(settings)).catch(
    (error: unknown) => [describeError(error)],
  );
  if (problems.length > 0)
    logger.warn({ host, problems }, "Placement lacks some of an SR-IOV agent's bandwidth");
  await setResourcesSynced(db, agent.id, problems.length === 0);
}

/** Gives what Placement does not accept yet: nothing when all is written. Throws when it cannot be reached. */
export async function writeOffer(
  api: PlacementApi,
  offered: v.InferOutput<typeof offer>,
  host: string,
  vnicTypes: readonly string[],
): Promise<string[]> {
  const driver = { agentType: SRIOV_AGENT, uuidNamespace: SRIOV_UUID_NAMESPACE, vnicTypes };
  const hypervisorOf = ({ name }: Device): string => offered.resource_provider_hypervisors?.[name] ?? host;
  const mappings = Object.entries(offered.device_mappings);
  const all = Object.entries(offered.resource_provider_bandwidths).map(([name, bandwidth]): Device => ({
    name,
    bandwidth,
    physnets: mappings.flatMap(([physnet, names]) => (names.includes(name) ? physnet : [])),
    carriesTunnels: false,
    inventoryDefaults: offered.resource_provider_inventory_defaults,
  }));
  const refusals: string[] = [];
  for (const hypervisor of new Set(all.map(hypervisorOf))) {
    const [root] = await api.providers({ name: hypervisor });
    const existing = root ? await api.providers({ in_tree: root.uuid }) : [];
    const devices = all.filter((device) => hypervisorOf(device) === hypervisor);
    // Another agent may report other devices of this hypervisor, so one report deletes nothing.
    refusals.push(...(await writeTree(api, { driver, hypervisor, devices, deletesOthers: false }, existing)));
  }
  return refusals;
}
