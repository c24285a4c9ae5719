// What the cloud does to a packet that Neutron's intent does not: drift, other owners' rows, and chassis.
import { examine, type Cloud, type Extension } from '@ovnkeeper/neutron';
import type { Finding } from '../finding.js';
import { gatewayFindings } from '../rules/gateways.js';
import { northdFindings, type NorthdOptions } from '../rules/northd.js';
import { portFindings } from '../rules/ports.js';
import type { Inspector } from '../state/inspector.js';
import { bystandersOf, othersRows, type Bystander } from './bystanders.js';
import { driftOn, unitsOf, type Effect, type Fault } from './drift.js';
import type { Path } from './path.js';

type FaultOptions = NorthdOptions & { extensions?: readonly Extension[] | undefined };

/** With these, traffic may well flow as it did before. */
const INCONCLUSIVE = ['northd-behind', 'chassis-dead', 'port-wrong-chassis'];

/** The faults of each path. */
export async function faultsOn(
  paths: readonly Path[],
  inspector: Inspector,
  options: FaultOptions,
): Promise<Fault[][]> {
  const cloud = await inspector.scopedCloud([...(options.extensions ?? []), othersRows], { graceMs: 0 });
  return allFaults(paths, inspector, cloud, options).finally(cloud.release);
}

async function allFaults(
  paths: readonly Path[],
  inspector: Inspector,
  cloud: Cloud,
  options: NorthdOptions,
): Promise<Fault[][]> {
  const ofRows = await rowFaults(paths, cloud, options.signal);
  const northd = await northdFindings(inspector, options);
  const faults: Fault[][] = [];
  for (const [at, { claimed, gateways }] of paths.entries()) {
    const routerIds = [...new Set(gateways.map(({ id }) => id))];
    const ofRouters = routerIds.length > 0 ? await gatewayFindings(inspector, cloud, routerIds) : [];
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
  cloud: Cloud,
  signal: AbortSignal | undefined,
): Promise<Fault[][]> {
  const seen = await examine(cloud, (observed) =>
    paths.map((path) => ({ path, bystanders: bystandersOf(path, observed) })),
  );
  const units = new Set(seen.flatMap(({ path, bystanders }) => unitsOf(path, bystanders)));
  const plan = await cloud.sync.plan([...units], { signal });
  const faults: Fault[][] = [];
  for (const { path, bystanders } of seen)
    faults.push([
      ...(await driftOn(path, bystanders, plan)),
      ...bystanders.filter(({ unit }) => !unit).map(foreign),
    ]);
  return faults;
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
