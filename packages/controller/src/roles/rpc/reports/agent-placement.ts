import { readAgent, setResourcesSynced } from '@ovnkeeper/neutron';
import { describeError } from '@ovnkeeper/service';
import * as v from 'valibot';
import type { Turn } from '../../../context.js';
import { reportBandwidths } from './report-bandwidths.js';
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

  const { output } = parsed;
  const report = {
    agentType: SRIOV_AGENT,
    uuidNamespace: SRIOV_UUID_NAMESPACE,
    vnicTypes: sriovVnicTypes(settings),
    host,
    deviceMappings: output.device_mappings,
    bandwidths: output.resource_provider_bandwidths,
    hypervisors: output.resource_provider_hypervisors,
    inventoryDefaults: output.resource_provider_inventory_defaults,
  };
  const problems = await reportBandwidths(services.placement, report, signal).catch((error: unknown) => [
    describeError(error),
  ]);
  if (problems.length > 0)
    logger.warn({ host, problems }, "Placement lacks some of an SR-IOV agent's bandwidth");
  await setResourcesSynced(db, agent.id, problems.length === 0);
}
