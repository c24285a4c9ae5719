// Each network has one metadata port, with an address in each of its IPv4 subnets that have DHCP.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ChangeFilter, Observed, UnitKey } from '@ovnkeeper/revision-sync';
import type { Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { inSnapshot, inTransaction, isDuplicateKey } from '../db/transactions.js';
import { unitKey } from '../resources/names.js';
import type { Network, Subnet } from '../resources/records.js';
import { stampsIn, type StampOf } from '../resources/stamps.js';
import type { Settings } from '../settings/index.js';
import type { Finding, SqlChange, SqlPlan } from '../extension/sql-change.js';
import { createMetadataPort } from '../store/create-metadata-port.js';
import { deletePort } from '../store/delete-port.js';
import { revisePorts } from '../store/revise.js';
import { allocate, firstFreeAddress, loadAddressBooks, release, type AddressBook } from '../store/ipam.js';
import { lastChange, loadMetadataStates, metadataNeeds, needsAddress, type Need } from './metadata-needs.js';

/** @internal */
export interface MetadataOptions {
  db: Database;
  settings: Settings;
  observed: Observed;
  networkIds: Selection;
  /** Leaves surplus ports alone, as upstream's maintenance worker does. */
  keepsSurplus?: boolean;
  signal?: AbortSignal | undefined;
}

/** @internal */
export async function planMetadataPorts(options: MetadataOptions): Promise<SqlPlan> {
  const { db, settings, networkIds } = options;
  const plan: SqlPlan = { changes: [], findings: [] };
  if (!settings.ovn.ovn_metadata_enabled || networkIds.length === 0) return plan;

  await inSnapshot(db, async (sql, plannedAt) => {
    const wrong = (await loadMetadataStates(sql, networkIds))
      .map((state) => ({ network: state.network, needs: metadataNeeds(state, options) }))
      .filter(({ needs }) => needs.length > 0);
    const subnetIds = wrong.flatMap(({ network }) => network.subnets.map(({ id }) => id));
    const books = await loadAddressBooks(sql, subnetIds);

    for (const { network, needs: all } of wrong) {
      const needs = all.filter((need) => !options.keepsSurplus || need.kind !== 'deletePort');
      const freed = needs.flatMap((need) => (need.kind === 'deletePort' ? need.port.fixedIps : []));
      for (const need of needs) {
        const obstacles = subnetsOf(need)
          .filter((subnet) => !freed.some(({ subnetId }) => subnetId === subnet.id))
          .flatMap((subnet) => obstacleIn(subnet, books.get(subnet.id)) ?? []);
        plan.findings.push(...obstacles);
        if (obstacles.length > 0 && need.kind !== 'createPort') continue;
        const change = describe(need);
        const apply = (): Promise<UnitKey[]> => applyInDueTime(network, change.summary, plannedAt, options);
        plan.changes.push({
          ...change,
          unit: unitKey('network', network.id),
          name: network.name,
          supersedes: routesOf(subnetsOf(need)),
          apply,
        });
      }
    }
  });
  return plan;
}

/** The subnets from whose pools the need takes an address. */
function subnetsOf(need: Need): Subnet[] {
  if (need.kind === 'createPort') return need.subnets.filter(needsAddress);
  return need.kind === 'addAddress' ? [need.subnet] : [];
}

/** While the port has no address in a subnet, DHCP's route to it looks stale. */
function routesOf(subnets: readonly Subnet[]): ChangeFilter {
  const units = new Set(subnets.map(({ id }) => unitKey('subnet', id)));
  return (change, unit) =>
    change.kind === 'update' && change.field === 'options:classless_static_route' && units.has(unit);
}

function obstacleIn(subnet: Subnet, book: AddressBook | undefined): Finding | undefined {
  if (book && firstFreeAddress(subnet, book)) return undefined;
  const message = book
    ? 'it has no free address for the metadata port; widen its allocation pools or free an address'
    : "the metadata port has no address in it, and its IPAM driver is not Neutron's own; update the subnet through the API";
  return { unit: unitKey('subnet', subnet.id), name: subnet.name, severity: 'problem', message };
}

function describe(need: Need): Pick<SqlChange, 'kind' | 'table' | 'summary'> {
  switch (need.kind) {
    case 'createPort':
      return { kind: 'insert', table: 'ports', summary: `create the missing metadata port ${need.deviceId}` };
    case 'deletePort':
      return { kind: 'delete', table: 'ports', summary: `delete the surplus metadata port ${need.port.id}` };
    case 'addAddress': {
      const summary = `give metadata port ${need.port.id} an address in subnet ${need.subnet.id}`;
      return { kind: 'insert', table: 'ipallocations', summary };
    }
    case 'releaseAddress': {
      const summary = `take ${need.fixedIp.address} from metadata port ${need.port.id}: its subnet has no DHCP`;
      return { kind: 'delete', table: 'ipallocations', summary };
    }
  }
}

const POLL_MS = 500;
/** Deleting a network removes its metadata port first, and that leaves no time stamp to go by. */
const SECOND_LOOK_MS = 10_000;

/**
 * The API changes a network and its metadata port in separate transactions. A need that is young is
 * therefore watched until it is met by someone else, or until it has lasted for the grace period.
 */
async function applyInDueTime(
  network: Network,
  summary: string,
  plannedAt: number,
  { db, settings, observed, signal }: MetadataOptions,
): Promise<UnitKey[]> {
  const graceMs = settings.ovnkeeper.grace_period * 1000;
  const look = async (
    sql: Database,
  ): Promise<{ need: Need; network: Network; changedAt: number } | undefined> => {
    const [state] = await loadMetadataStates(sql, [network.id]);
    const need =
      state &&
      metadataNeeds(state, { settings, observed }).find((each) => describe(each).summary === summary);
    return need && { need, network: state.network, changedAt: lastChange(state) };
  };

  for (;;) {
    const [seen, now] = await inSnapshot(db, async (sql, time) => [await look(sql), time] as const);
    if (!seen) return [];
    const dueAt = Math.min(
      plannedAt + graceMs,
      Math.max(seen.changedAt + graceMs, plannedAt + SECOND_LOOK_MS),
    );
    if (graceMs === 0 || now >= dueAt) break;
    await sleep(POLL_MS, undefined, { signal });
  }

  return retryingDuplicates(() =>
    inTransaction(db, async (tx) => {
      // Holds back other repairs, and the API's insertion of a port.
      await tx.selectFrom('networks').select('id').where('id', '=', network.id).forUpdate().execute();
      const seen = await look(tx);
      if (!seen) return [];
      const portId = await meetNeed(tx, seen.need, seen.network, settings, stampsIn(observed));
      return [unitKey('port', portId), ...seen.network.subnets.map(({ id }) => unitKey('subnet', id))];
    }),
  );
}

/** Returns the id of the port that it wrote. */
async function meetNeed(
  tx: Database,
  need: Need,
  network: Network,
  settings: Settings,
  stampOf: StampOf,
): Promise<string> {
  switch (need.kind) {
    case 'createPort':
      return createMetadataPort(tx, network, need, settings);
    case 'addAddress':
      if (!(await allocate(tx, need.port, need.subnet)))
        throw new Error(`subnet ${need.subnet.id} has no free address`);
      await revisePorts(tx, [need.port.id], stampOf);
      return need.port.id;
    case 'releaseAddress':
      await release(tx, need.fixedIp);
      await revisePorts(tx, [need.port.id], stampOf);
      return need.port.id;
    case 'deletePort':
      await deletePort(tx, need.port.id);
      return need.port.id;
  }
}

/** The MAC or the address that was chosen may turn out to be taken. */
async function retryingDuplicates<Result>(work: () => Promise<Result>, attempts = 5): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (attempts === 1 || !isDuplicateKey(error)) throw error;
    return retryingDuplicates(work, attempts - 1);
  }
}
