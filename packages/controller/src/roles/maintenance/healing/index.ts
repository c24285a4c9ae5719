import { acceptance, causesOfDrift, type Finding } from '@ovnkeeper/diagnosis';
import { ChangeFeed, type Settings } from '@ovnkeeper/neutron';
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { Stopwatch } from '@ovnkeeper/runtime';
import { describeError, type Metric } from '@ovnkeeper/service';
import { keepTrying, pause, Wakeup } from '@ovnkeeper/work-queue';
import type { Turn } from '../../../context.js';
import type { Controller, Enqueue } from '../../../controller.js';
import { AUDIT_CODES, findingsMetric } from '../../../shared/findings-metric.js';
import { startUpSync } from '../start-up-sync.js';
import type { WholeAudits } from '../whole-audits.js';
import { Audit } from './audit.js';
import { Contests } from './contests.js';
import { Healer, type Lasting } from './healer.js';

const POLL_SQL_MS = 1500;
/** A busy API's changes are compared together. */
const GATHER_MS = 200;
/** More units than this at once would keep later changes waiting, so they are left to a whole audit. */
const MOST_QUEUED = 2000;
const FAILURES_UNTIL_NOT_READY = 3;
const GONE_BACK = 'a revision in SQL has fallen, so it may be an old copy; what it changed is not healed';

/** Notices drift as either database changes, and by a rolling audit. It repairs what `[ovnkeeper] heal` allows. */
export function healing({ ovn, ovnkeeper }: Settings, wholeAudits: WholeAudits): Controller {
  const isAccepted = acceptance(ovnkeeper.accepted_findings);
  const lasting: Lasting = {
    contests: new Contests(),
    counts: { healed: 0 },
    restored: new Set(),
    wholeAudits,
  };
  const stopwatch = new Stopwatch();
  const failures = new Map<string, { count: number; error: unknown }>();
  let enqueue: Enqueue;
  // It outlives a turn, since a restore of SQL may well cost the lock.
  let keptFeed: ChangeFeed | undefined;
  let leading: { healer: Healer; audit: Audit } | undefined;
  // Leaders change often, so a new turn does not repeat it. As in upstream's worker, mode migrate only reports.
  let owesStartUpSync = ovn.neutron_sync_mode === 'repair';

  /** One part that fails holds up no other. */
  async function untilDone(turn: Turn, what: string, work: () => Promise<void>): Promise<void> {
    await keepTrying(work, turn.signal, (error) => {
      failures.set(what, { count: (failures.get(what)?.count ?? 0) + 1, error });
      turn.logger.warn({ err: error }, `cannot ${what}; retrying`);
    });
    failures.delete(what);
  }

  async function lead(turn: Turn, healer: Healer, audit: Audit, feed: ChangeFeed): Promise<void> {
    const { nb, sync, journal, signal } = turn;
    const lookAt = (units: readonly UnitKey[]): void => {
      if (units.length > MOST_QUEUED) wholeAudits.ask();
      else for (const unit of units) enqueue(unit);
    };
    const repeat = async (what: string, work: () => Promise<void>): Promise<void> => {
      while (!signal.aborted) await untilDone(turn, what, work);
    };
    const changed = new Wakeup();
    const touched = new Set<UnitKey>();
    const stops = [
      nb.onUpdate(() => changed.ring()),
      sync.onTouched((units, lostRows) => {
        healer.witness(units, lostRows);
        for (const unit of units) touched.add(unit);
        changed.ring();
      }),
    ];
    const followNorthbound = async (): Promise<void> => {
      await changed.wait(signal);
      await sync.observe();
      lookAt([...touched]);
      touched.clear();
      await pause(GATHER_MS, signal);
    };
    const pollSql = async (): Promise<void> => {
      const startedAt = performance.now();
      const units = await feed.poll();
      if (feed.hasGoneBack && healer.writes) {
        turn.logger.warn({ resources: units.length }, GONE_BACK);
        for (const unit of units) lasting.restored.add(unit);
      }
      for (const unit of units) lasting.contests.changedInSql(unit);
      lookAt(units);
      healer.followedSqlAt = startedAt;
    };
    const followSql = async (): Promise<void> => {
      await pause(POLL_SQL_MS, signal);
      if (!signal.aborted) await pollSql();
    };
    const auditing = async (): Promise<void> => {
      // Gateways are placed on the chassis that this replica has.
      await untilDone(turn, 'wait for the chassis', () => turn.sb.whenReady({ signal }));
      if (owesStartUpSync)
        await untilDone(turn, 'do the start-up sync', () => stopwatch.time(() => startUpSync(turn)));
      owesStartUpSync &&= signal.aborted;
      await repeat('audit the cloud', async () => {
        lasting.contests.forgetOld();
        await audit.round();
      });
    };
    const reading = async (): Promise<void> => {
      await untilDone(turn, 'follow SQL', pollSql);
      await Promise.all([repeat('follow SQL', followSql), auditing()]);
    };
    await Promise.all([
      repeat('follow OVN', followNorthbound),
      reading(),
      // A wrong path shows now, and not at the first repair.
      journal && untilDone(turn, 'open [ovnkeeper] heal_journal', () => journal.use(async () => {})),
    ]);
    for (const stop of stops) stop();
    // The next leader may be on this host.
    await journal?.close();
  }

  function findingsOf({ healer: { differences }, audit }: NonNullable<typeof leading>): Finding[] {
    const { plans, count } = differences;
    // Of a mass of differences only some plans are kept. Their share of the cloud is what counts.
    const examined = (audit.last?.examined ?? Infinity) * (count > 0 ? plans.length / count : 1);
    const found = causesOfDrift(
      { northbound: { units: plans }, sql: audit.sql, findings: audit.findings },
      examined,
    );
    return found.filter((each) => !isAccepted(each));
  }

  return {
    name: 'sync',
    whileNorthboundIsLost: 'writes',
    journals: true,
    southbound: {},
    busyForMs: stopwatch.busyForMs,
    watch: (_context, given) => void (enqueue = given),
    reconcile: async (units) => leading?.healer.heal(units as UnitKey[]),

    async run(turn) {
      const feed = (keptFeed ??= new ChangeFeed(turn));
      const healer = new Healer(turn, lasting, enqueue);
      const audit = new Audit(turn, { healer, wholeAudits, feed, enqueue, stopwatch });
      wholeAudits.ask();
      leading = { healer, audit };
      try {
        await lead(turn, healer, audit, feed);
      } finally {
        leading = undefined;
      }
    },

    notReady() {
      if ([...lasting.restored].some((unit) => leading?.healer.differences.isDrift(unit))) return GONE_BACK;
      const [what, failure] = [...failures].find(([, { count }]) => count >= FAILURES_UNTIL_NOT_READY) ?? [];
      return failure && `it cannot ${what}: ${describeError(failure.error)}`;
    },

    metrics(): Metric[] {
      // Before the first round, no drift does not mean that there is none.
      const known = leading && (leading.audit.last || leading.audit.drift > 0) ? leading : undefined;
      const endedAt = leading?.audit.last?.endedAt;
      return [
        {
          name: 'ovnkeeper_drift_resources',
          type: 'gauge',
          help: 'Resources that differ between Neutron and OVN. Only the holder of the maintenance lock reports it.',
          value: known?.audit.drift ?? [],
        },
        {
          name: 'ovnkeeper_contested_resources',
          type: 'gauge',
          help: 'Of those, the ones with a field that another tool keeps changing back, and that healing leaves alone.',
          value:
            known?.healer.differences.plans.filter((plan) => known.healer.isContested(plan)).length ?? [],
        },
        {
          name: 'ovnkeeper_healed_resources_total',
          type: 'counter',
          help: 'Repairs of resources by healing.',
          value: lasting.counts.healed,
        },
        {
          name: 'ovnkeeper_last_audit_timestamp_seconds',
          type: 'gauge',
          help: 'When the last round of the audit ended.',
          value: endedAt === undefined ? [] : endedAt / 1000,
        },
        findingsMetric(AUDIT_CODES, known && findingsOf(known)),
      ];
    },
  };
}
