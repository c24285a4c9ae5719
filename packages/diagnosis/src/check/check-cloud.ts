import { setTimeout as delay } from 'node:timers/promises';
import { DatabaseError, listDeadAgents } from '@ovnkeeper/neutron';
import { messageOf } from '@ovnkeeper/ovsdb';
import type { Finding, Skipped } from '../finding.js';
import { chassisFindings } from '../rules/chassis.js';
import { fdbFindings } from '../rules/fdb.js';
import { settleLiveness, type LivenessOptions } from '../rules/liveness.js';
import { macBindingFindings } from '../rules/mac-bindings.js';
import { DEFAULT_WAIT_MS } from '../rules/northd.js';
import type { Inspector } from '../state/inspector.js';
import { counted, minuteOf } from '../words.js';
import { auditFindings } from './audit.js';
import { certificateFindings } from './certificates.js';
import { clusterFindings } from './clusters.js';
import { acceptance, byIds, checkNames, worstFirst, type CheckName } from './codes.js';
import type { Readings } from './readings.js';
import { scanGateways } from './scan-gateways.js';
import { scanPorts } from './scan-ports.js';

export interface CheckOptions extends LivenessOptions {
  /** Beside `[ovnkeeper] accepted_findings`: `CODE`, `KIND:ID` or `CODE:KIND:ID`. Here a name may stand for the id. */
  accept?: readonly string[] | undefined;
  /** Checks that are not to run. They are neither passed nor skipped. */
  without?: readonly CheckName[] | undefined;
  /** @internal Is asked for each check's findings, so that it can give earlier ones in place of calling `find`. */
  recall?: ((check: CheckName, find: () => Promise<Finding[]>) => Promise<Finding[]>) | undefined;
}

export interface CheckReport {
  /** Worst first. */
  findings: Finding[];
  accepted: Finding[];
  skipped: Skipped[];
  /** The checks that ran in full and found nothing. */
  passed: CheckName[];
  /** @internal */
  readings: Readings;
}

const DATABASES = { sql: 'db', nb: 'nb', sb: 'sb' } as const;
type DatabaseName = keyof typeof DATABASES;
const ALL: readonly DatabaseName[] = ['sql', 'nb', 'sb'];
const SECOND_LOOK_MS = 2000;

/** The health of a whole cloud. It writes nothing, unless asked to `ping`. */
export async function checkCloud(inspector: Inspector, options: CheckOptions = {}): Promise<CheckReport> {
  const { sources } = inspector;
  const { settings } = sources;
  const { signal, accept = [], without = [], waitMs = DEFAULT_WAIT_MS } = options;
  const entries = [...settings.ovnkeeper.accepted_findings, ...accept];
  acceptance(entries);
  const readings: Readings = {
    northdLag: undefined,
    agents: [],
    gateways: [],
    members: [],
    certificates: [],
  };
  const [skipped, passed]: [Skipped[], Set<CheckName>] = [[], new Set()];
  const pause = (): Promise<void> => delay(Math.min(waitMs, SECOND_LOOK_MS), undefined, { signal });

  const away = new Map<DatabaseName, unknown>();
  await Promise.all(
    ALL.map((name) => sources[DATABASES[name]]().catch((error: unknown) => away.set(name, error))),
  );
  signal?.throwIfAborted();
  const found = [...away].map(([name, error]) => databaseFinding(name, error));
  const isAccepted = acceptance([
    ...entries,
    ...(away.has('sql') ? [] : await byIds(accept, await sources.db())),
  ]);

  async function run(
    check: CheckName,
    needs: readonly DatabaseName[],
    find: () => Promise<Finding[]>,
  ): Promise<void> {
    if (without.includes(check)) return;
    const lacking = needs.filter((name) => away.has(name));
    if (lacking.length > 0)
      return void skipped.push({ check, reason: `it needs ${lacking.join(' and ').toUpperCase()}` });
    try {
      const findings = await (options.recall?.(check, find) ?? find());
      for (const finding of findings) found.push(finding);
      if (findings.length === 0 && !skipped.some((each) => each.check === check)) passed.add(check);
    } catch (error) {
      signal?.throwIfAborted();
      skipped.push({ check, reason: messageOf(error) });
      const message = `the check of ${check} failed: ${messageOf(error)}`;
      found.push({
        code: 'check-failed',
        severity: 'warning',
        resource: `check:${check}`,
        message,
        advice: 'Remove that cause, and check again.',
      });
    }
  }

  let unknown: Skipped | undefined = { check: 'liveness', reason: 'ovn-northd was not checked' };
  await run('clusters', [], () => clusterFindings(settings, readings));
  await run('certificates', [], () => certificateFindings(settings, readings, skipped));
  await run('northd', ['nb', 'sb'], async () => {
    const liveness = await settleLiveness(inspector, options);
    const { nb = 0, sb = 0 } = (await inspector.hosts()).generations() ?? {};
    unknown = liveness.unknown;
    readings.northdLag = Math.max(nb - sb, 0);
    return liveness.northd;
  });
  await run('liveness', ['nb', 'sb'], async () => {
    if (unknown) skipped.push(unknown);
    const hosts = (await inspector.hosts()).now();
    for (const agent of hosts.agents.filter(({ replacedBy }) => !replacedBy))
      readings.agents.push({ host: agent.host, type: agent.type, alive: !hosts.isDead(agent) });
    return chassisFindings(hosts);
  });
  await run('agents', ['sql'], async () =>
    (await listDeadAgents(await sources.db(), settings)).map(deadRpcAgent),
  );
  await run('gateways', ALL, () => scanGateways(inspector, readings, pause));
  await run('ports', ALL, () => scanPorts(inspector, pause));
  await run('mac-bindings', ['nb', 'sb'], async () => [
    ...(await macBindingFindings(sources, 'all')),
    ...(await fdbFindings(sources, 'all')),
  ]);
  await run('drift', ALL, async () => auditFindings(await sources.cloud(), pause, signal));

  const findings = worstFirst(withoutSymptoms(found));
  return {
    findings: findings.filter((finding) => !isAccepted(finding)),
    accepted: findings.filter(isAccepted),
    skipped,
    passed: checkNames.filter((check) => passed.has(check)),
    readings,
  };
}

function databaseFinding(name: DatabaseName, error: unknown): Finding {
  const isSchema = error instanceof DatabaseError && error.reason === 'schema';
  return {
    code: isSchema ? 'database-schema' : 'database-unreachable',
    severity: 'critical',
    resource: `database:${name}`,
    message: `${name.toUpperCase()} cannot be used: ${messageOf(error)}`,
    advice: isSchema
      ? "Finish Neutron's upgrade, or install an ovnkeeper that knows this release."
      : 'Start the database, or correct its address and credentials: ovnkeeper config',
  };
}

function deadRpcAgent({
  type,
  host,
  lastHeartbeat,
}: {
  type: string;
  host: string;
  lastHeartbeat: Date;
}): Finding {
  return {
    code: 'agent-dead',
    severity: 'warning',
    resource: `host:${host}`,
    message: `the ${type} on ${host} has not reported since ${minuteOf(lastHeartbeat)}`,
    advice:
      'Restart it, and see that it reaches RabbitMQ. If it is gone for good, remove it: ovnkeeper agents delete ID',
  };
}

/** Leaves out what only follows from another finding. */
function withoutSymptoms(findings: readonly Finding[]): Finding[] {
  const keys = new Set(findings.map(({ code, resource = '' }) => `${code} ${resource}`));
  const follows = ({ code, resource = '' }: Finding): boolean =>
    (code === 'database-unreachable' && keys.has(`raft-no-majority ${resource}`)) ||
    (code === 'audit-warning' && keys.has(`provisioning-block ${resource}`)) ||
    (code === 'agent-dead' && keys.has(`chassis-dead ${resource}`)) ||
    (code.startsWith('gateway-') && keys.has('drift database:nb'));

  // Of all that shows northd to be behind, one is enough. That of the generations comes first.
  const [northd, ...more] = findings.filter(({ code }) => code === 'northd-behind');
  const others =
    more.length > 0
      ? `. ${counted(more.length, 'port waits', 'ports wait')} for it${northd?.resource ? ' too' : ''}`
      : '';
  return [
    ...(northd ? [{ ...northd, message: northd.message + others }] : []),
    ...findings.filter((finding) => finding.code !== 'northd-behind' && !follows(finding)),
  ];
}
