// What the cloud does to a packet that Neutron's intent does not: drift, other owners' rows, and chassis.
import type { Northbound } from '@ovnkeeper/ovn';
import type { Client, Replica } from '@ovnkeeper/ovsdb';
import { Reconciler, type Model } from '@ovnkeeper/revision-sync';
import type { Finding } from '../finding.js';
import { gatewayFindings } from '../rules/gateways.js';
import { northdFindings, type NorthdOptions } from '../rules/northd.js';
import { portFindings } from '../rules/ports.js';
import type { Inspector } from '../state/inspector.js';
import { bystandersOf, type Bystander } from './bystanders.js';
import { driftOn, unitsOf, type Effect, type Fault } from './drift.js';
import { followRows } from './path-rows.js';
import type { Path } from './path.js';

/** With these, traffic may well flow as it did before. */
const INCONCLUSIVE = ['northd-behind', 'chassis-dead', 'port-wrong-chassis'];

/** The faults of each path. */
export async function faultsOn(
  paths: readonly Path[],
  inspector: Inspector,
  model: Model,
  options: NorthdOptions,
): Promise<Fault[][]> {
  const ofRows = await rowFaults(
    paths,
    (await inspector.sources.nb()) as unknown as Client,
    model,
    options.signal,
  );
  const northd = await northdFindings(inspector, options);
  const faults: Fault[][] = [];
  for (const [at, { claimed, gateways }] of paths.entries()) {
    const routerIds = [...new Set(gateways.map(({ id }) => id))];
    const ofRouters = routerIds.length > 0 ? await gatewayFindings(inspector, routerIds) : [];
    const ofPorts = await portFindings(inspector, [...new Set(claimed.map(({ id }) => id))]);
    // A missing standby, or a status that lags, does nothing to this packet.
    const ofChassis = [...northd, ...ofPorts, ...ofRouters].filter(({ severity }) => severity === 'critical');
    faults.push([
      ...(ofRows[at] ?? []),
      ...ofChassis.map((finding) => ({ ...finding, effect: effectOf(finding) })),
    ]);
  }
  return faults;
}

function effectOf({ code }: Finding): Effect {
  return INCONCLUSIVE.includes(code) ? 'unsure' : 'drops';
}

async function rowFaults(
  paths: readonly Path[],
  client: Client,
  model: Model,
  signal: AbortSignal | undefined,
): Promise<Fault[][]> {
  const rows = paths.flatMap(({ used, filterings, visits }) => [
    ...used,
    ...filterings.flatMap(({ acls }) => acls),
    ...visits.flatMap(({ unit }) => unit.rows()),
  ]);
  const { replica, widen } = await followRows(client, model, rows, { signal });
  try {
    const sync = new Reconciler({ client, replica, model, graceMs: 0 });
    const compare = async (): Promise<Fault[][]> => {
      const observed = await sync.observe();
      const seen = paths.map((path) => ({
        path,
        bystanders: bystandersOf(path, replica as unknown as Replica<Northbound>, observed),
      }));
      const units = new Set(seen.flatMap(({ path, bystanders }) => unitsOf(path, bystanders)));
      const plan = await sync.plan([...units], { signal });
      const faults: Fault[][] = [];
      for (const { path, bystanders } of seen)
        faults.push([
          ...(await driftOn(path, bystanders, plan)),
          ...bystanders.filter(({ unit }) => !unit).map(foreign),
        ]);
      return faults;
    };
    const faults = await compare();
    // A row that was not fetched looks like one that is missing, so only the whole database can prove drift.
    if (!faults.flat().some(({ code }) => code === 'drift')) return faults;
    await widen();
    return await compare();
  } finally {
    replica.close();
  }
}

function foreign({ place, table, uuid, summary }: Bystander): Fault {
  return {
    code: 'foreign-rows',
    severity: 'warning',
    resource: place.key,
    message: `cannot be sure: at ${place.label}, another owner's ${table} lies on the path (${summary})`,
    advice: `Read it: ovn-nbctl list ${table} ${uuid}`,
    effect: 'unsure',
  };
}
