import {
  examine,
  findThings,
  LookUpError,
  planSync,
  rowsWhere,
  type Cloud,
  type Database,
  type Thing,
} from '@ovnkeeper/neutron';
import type { Finding } from '../finding.js';
import { deadChassisFinding } from '../rules/chassis.js';
import { driftFindings } from '../rules/drift.js';
import { fdbFindings } from '../rules/fdb.js';
import { gatewayFault, seeGatewaysOf } from '../rules/gateways.js';
import { settleLiveness, type LivenessOptions } from '../rules/liveness.js';
import { macBindingFindings } from '../rules/mac-bindings.js';
import type { Inspector } from '../state/inspector.js';
import { seePorts } from '../state/ports.js';
import { counted } from '../words.js';
import { gather, type Kind, type Part } from './dependencies.js';
import type { Explanation, Section } from './explanation.js';
import { explainHost, REBOOT_UNSAFE, STANDBY_UNHEARD } from './host.js';
import { addPortState, dhcpOf } from './port-state.js';

/**
 * One resource or host, and all that it depends on. `text` is a name, an id or its prefix, an address, a MAC or an
 * instance's id. It throws a `LookUpError` if that names nothing or several things, and writes nothing unless asked to `ping`.
 */
export async function explain(
  inspector: Inspector,
  text: string,
  options: LivenessOptions = {},
): Promise<Explanation> {
  const db = await inspector.sources.db();
  const { chassis } = (await inspector.hosts()).now();
  const subjects = await findThings({ db, chassis: () => chassis }, text);
  const [first] = subjects;
  if (!first || (subjects.length > 1 && !(await areOneInstance(db, subjects))))
    throw new LookUpError(text, subjects);

  const { northd, unknown, unheard } = await settleLiveness(inspector, options);
  const isHost = first.kind === 'host' || first.kind === 'chassis';
  const own = isHost
    ? [await explainHost(inspector, first, unheard)]
    : await explainResources(inspector, subjects, options);
  const central: Section[] =
    northd.length > 0 ? [{ resource: 'global', title: 'ovn-northd', facts: [], findings: northd }] : [];

  // A host's fault is shown once, however many ports it has.
  const shown = new Set<string>();
  const isNew = ({ message }: Finding): boolean => !shown.has(message) && Boolean(shown.add(message));
  const sections = [...own, ...central].map(({ resource, title, facts, findings }) => ({
    resource,
    title,
    facts,
    findings: findings.filter(isNew),
  }));
  const findings = sections.flatMap((section) => section.findings);
  // Without northd no ping gets through, so a standby may have died unseen.
  const safeToReboot = !findings.some(({ code }) =>
    [REBOOT_UNSAFE, STANDBY_UNHEARD, 'northd-behind'].includes(code),
  );
  return { subjects, sections, findings, skipped: unknown ? [unknown] : [], ...(isHost && { safeToReboot }) };
}

async function areOneInstance(db: Database, things: readonly Thing[]): Promise<boolean> {
  if (!things.every(({ by }) => by === 'instance')) return false;
  const rows = await rowsWhere(
    db.selectFrom('ports').select('device_id'),
    'id',
    things.map(({ id }) => id),
  );
  return new Set(rows.map((row) => row.device_id)).size === 1;
}

async function explainResources(
  inspector: Inspector,
  subjects: readonly Thing[],
  { signal }: LivenessOptions,
): Promise<Part[]> {
  const { sources } = inspector;
  const { settings } = sources;
  const parts = await gather(
    await sources.db(),
    settings,
    subjects.map(({ kind, id }) => [kind as Kind, id]),
  );
  const ofKind = (kind: Kind): Map<string, Part> =>
    new Map(parts.flatMap((part) => (part.kind === kind ? [[part.id, part]] : [])));
  const cloud = await sources.cloud();

  const ports = ofKind('port');
  const seen = await seePorts(sources, [...ports.keys()]);
  const dhcp = await examine(cloud, (observed) => dhcpOf(ports.keys(), observed));
  const known = { hosts: (await inspector.hosts()).now(), dhcp, settings };
  for (const port of seen) addPortState(ports.get(port.state.id) as Part, port, known);
  await addGateways(inspector, cloud, ofKind('router'));
  const stale = await macBindingFindings(
    sources,
    parts.flatMap(({ addresses }) => addresses),
  );
  const macs = parts.flatMap(({ mac }) => mac ?? []);
  // Another network may use the same MAC.
  const isOurs = (finding: Finding): boolean => parts.some(({ resource }) => resource === finding.resource);
  for (const finding of [...stale, ...(await fdbFindings(sources, macs)).filter(isOurs)])
    (parts.find(({ resource }) => resource === finding.resource) ?? parts[0])?.findings.push(finding);
  await addDrift(cloud, parts, signal);
  return parts;
}

async function addGateways(
  inspector: Inspector,
  cloud: Cloud,
  routers: ReadonlyMap<string, Part>,
): Promise<void> {
  if (routers.size === 0) return;
  const { hosts, gateways } = await seeGatewaysOf(inspector, cloud, [...routers.keys()]);
  for (const gateway of gateways) {
    const { router, active, usable } = gateway;
    const { facts, findings } = routers.get(router.id) as Part;
    const fault = gatewayFault(gateway, hosts);
    if (fault) findings.push(fault);
    findings.push(
      ...active.filter((name) => hosts.isChassisDead(name)).map((name) => deadChassisFinding(name, hosts)),
    );
    const standbys = router.pinned
      ? 'pinned there, with no failover'
      : `with ${counted(usable.filter((name) => !active.includes(name)).length, 'live standby')}`;
    if (active.length > 0)
      facts.push(
        `the gateway is active on ${active.map((name) => hosts.hostnameOf(name)).join(' and ')}, ${standbys}`,
      );
  }
}

async function addDrift(
  cloud: Cloud,
  parts: readonly Part[],
  signal: AbortSignal | undefined,
): Promise<void> {
  const partOf = (unit: string | undefined): Part | undefined =>
    parts.find(({ resource }) => resource === unit) ??
    parts.find(({ units }) => units.some((each) => each === unit)) ??
    parts[0];
  const plan = await planSync(cloud, {
    mode: 'log',
    scope: [...new Set(parts.flatMap(({ units }) => units))],
    signal,
  });
  const helperLabel = (unit: string): string | undefined => {
    const part = partOf(unit);
    if (!part || !unit.startsWith('port:') || !part.units.some((each) => each === unit)) return undefined;
    return {
      network: `metadata port of ${part.title}`,
      router: `port ${unit.slice(5, 13)} of ${part.title}`,
    }[part.kind as string];
  };
  // A network need not have DNS, nor each segment a switch.
  const findings = plan.findings.filter(({ unit }) => !plan.unknown?.includes(unit));
  for (const finding of driftFindings({ ...plan, findings }, helperLabel)) {
    const part = partOf(finding.resource);
    const isSymptom =
      finding.code === 'audit-warning' && part?.findings.some(({ code }) => code === 'provisioning-block');
    if (!isSymptom) part?.findings.push(finding);
  }
  for (const { unit, warnings } of plan.northbound.units) {
    const part = partOf(unit);
    if (!part?.findings.some(({ code }) => code === 'gateway-inactive')) part?.facts.push(...warnings);
  }
}
