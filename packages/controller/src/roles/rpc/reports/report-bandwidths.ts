import type { ServiceClient } from '@ovnkeeper/keystone';
import { PlacementApi, type Inventory } from '../../../shared/placement/api.js';
import type { Bandwidth, Device, Driver } from '../../../shared/placement/providers.js';
import { writeTree } from '../../../shared/placement/write-tree.js';

/** The bandwidth that an RPC agent, such as SR-IOV's, reports in its `configurations`. */
export interface BandwidthReport extends Driver {
  readonly host: string;
  /** Devices by physical network. */
  readonly deviceMappings: Readonly<Record<string, readonly string[]>>;
  /** By device. */
  readonly bandwidths: Readonly<Record<string, Bandwidth>>;
  /** By device. A device that is not listed is on `host`. */
  readonly hypervisors?: Readonly<Record<string, string>> | undefined;
  readonly inventoryDefaults: Inventory;
}

/** Gives what Placement does not accept yet: nothing when all is written. Throws when it cannot be reached. */
export async function reportBandwidths(
  placement: ServiceClient,
  report: BandwidthReport,
  signal?: AbortSignal,
): Promise<string[]> {
  const api = new PlacementApi(placement, signal);
  const hypervisorOf = (device: string): string => report.hypervisors?.[device] ?? report.host;
  const all = Object.entries(report.bandwidths).map(([name, bandwidth]): Device => ({
    name,
    bandwidth,
    physnets: Object.keys(report.deviceMappings).filter((each) =>
      report.deviceMappings[each]?.includes(name),
    ),
    carriesTunnels: false,
    inventoryDefaults: report.inventoryDefaults,
  }));

  const refusals: string[] = [];
  for (const hypervisor of new Set(all.map(({ name }) => hypervisorOf(name)))) {
    const [root] = await api.providers({ name: hypervisor });
    const existing = root ? await api.providers({ in_tree: root.uuid }) : [];
    const devices = all.filter(({ name }) => hypervisorOf(name) === hypervisor);
    // Another agent may report other devices of this hypervisor, so one report deletes nothing.
    const tree = { driver: report, hypervisor, devices, deletesOthers: false };
    refusals.push(...(await writeTree(api, tree, existing)));
  }
  return refusals;
}
