import { neutronModel, type Extension } from '@ovnkeeper/neutron';
import { observeRows } from '@ovnkeeper/revision-sync';
import type { NorthdOptions } from '../rules/northd.js';
import type { Inspector } from '../state/inspector.js';
import type { Fault } from './drift.js';
import { resolve, type TraceRequest } from './ends.js';
import { faultsOn } from './faults.js';
import { Intent } from './intent.js';
import { liveState } from './live.js';
import type { Packet } from './packet.js';
import type { Hop, Path, TraceFinding, Verdict } from './path.js';
import { walkAll } from './walk.js';

export interface TraceOptions extends NorthdOptions {
  /** Without its extension, a plugin's rows are another owner's. */
  extensions?: readonly Extension[] | undefined;
}

/** Its texts hold users' names as they are. */
export interface Trace {
  /** What becomes of the packet. */
  verdict: Verdict;
  /** What would, if the cloud did all as Neutron's database says. Where the two differ, the cloud is the cause. */
  intent: Verdict;
  /** As it is sent. */
  packet: Packet;
  /** The way that Neutron intends. Of several equal ways, one that fails. */
  hops: Hop[];
  /** Why it is not delivered, or may not be. A delivered packet can have warnings. */
  findings: TraceFinding[];
}

/**
 * Follows one packet through what Neutron intends, then compares that path with OVN. It writes nothing.
 * It throws on a name that is unknown or ambiguous, and on a packet that cannot be made.
 */
export async function trace(
  inspector: Inspector,
  request: TraceRequest,
  options: TraceOptions = {},
): Promise<Trace> {
  const { sources } = inspector;
  const [db, { schema }, hosts] = [await sources.db(), await sources.nb(), (await inspector.hosts()).now()];
  const cloud = { db, settings: sources.settings, chassis: () => hosts.chassis };
  const model = neutronModel({ ...cloud, extensions: options.extensions });
  const intent = new Intent(db, model, observeRows(model, schema, {}));

  const { packet, ...ends } = await resolve(cloud, intent, request);
  await intent.expect([ends.fromPortId ?? [], ends.to.portId ?? []].flat());
  const { paths, isWhole } = await walkAll(packet, { ...ends, intent, live: liveState(sources) });
  const faults = await faultsOn(paths, inspector, options);
  const traces = paths.map((path, at) => traceOf(packet, path, faults[at] ?? []));

  const shown = traces.find(({ verdict }) => verdict !== 'delivered') ?? (traces[0] as Trace);
  const agreed = (field: 'verdict' | 'intent'): Verdict =>
    isWhole && traces.every((each) => each[field] === shown[field]) ? shown[field] : 'unsure';
  if (agreed('verdict') === shown.verdict) return { ...shown, intent: agreed('intent') };
  const delivered = traces.filter(({ verdict }) => verdict === 'delivered').length;
  const split: TraceFinding = {
    code: 'equal-routes',
    severity: 'warning',
    message: `OVN picks one of several equal ways for each connection, and ${delivered} of the ${traces.length} that were followed deliver it`,
    advice: 'Mend or remove the ways that fail.',
  };
  return { ...shown, verdict: 'unsure', intent: agreed('intent'), findings: [...shown.findings, split] };
}

function traceOf(packet: Packet, path: Path, faults: readonly Fault[]): Trace {
  const has = (code: string): boolean => path.findings.some((finding) => finding.code === code);
  const meant = path.verdict === 'delivered' && has('physical-network') ? 'unsure' : path.verdict;
  const effects = faults.map(({ effect }) => effect);
  // Another owner's row may turn the packet away from what would drop it, as Octavia's do from an unbound port.
  const isForeign = faults.some(({ code }) => code === 'foreign-rows');
  const isCut = effects.includes('drops') && !isForeign;
  const verdict = isCut ? 'dropped' : effects.includes('unsure') ? 'unsure' : meant;
  const findings = new Map<string, TraceFinding>();
  for (const { effect: _, ...finding } of [...path.findings, ...faults] as Fault[]) {
    if (
      isForeign &&
      finding.code === 'port-unbound' &&
      finding.resource === path.hops.at(-1)?.resource &&
      path.verdict === 'delivered'
    )
      continue;
    // The path and the rules for ports both know of a port that is disabled or unbound.
    const key = finding.code.startsWith('port-') ? `${finding.code} ${finding.resource}` : finding.message;
    if (!findings.has(key)) findings.set(key, finding);
  }
  // A route that BFD has withdrawn is not what Neutron intends, and the walk ends there.
  return {
    verdict,
    intent: has('bfd-down') ? 'unsure' : meant,
    packet,
    hops: path.hops,
    findings: [...findings.values()],
  };
}
