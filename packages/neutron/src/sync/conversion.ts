// Finishing an upgrade. The model lets old forms stand unless a plan is made with `convert`, so an old form is
// whatever only such a plan would change.
import {
  refuseMassDeletion,
  type Change,
  type Observed,
  type RepairOptions,
  type UnitKey,
} from '@ovnkeeper/revision-sync';
import { LIST } from '../projection/ha-groups/list-rows.js';
import { commonDropAcls } from '../projection/security/common-drop-acls.js';
import { applySync, planSync, type SyncPlan, type SyncReport } from './cloud-sync.js';
import { currentReleases } from './current-releases.js';
import { examine } from './examine.js';
import type { Cloud } from './open-cloud.js';
import type { SyncRequest } from './sync-request.js';

/** Rows of one unit that work, in the form of an earlier release. */
export interface OldForm {
  readonly unit: UnitKey;
  readonly name: string | undefined;
  /** What converting would write first. */
  readonly changes: readonly Change[];
  /** How that changes behaviour, or why the unit cannot be converted. */
  readonly notes: readonly string[];
}

/** A form that must stay until its successor is in place goes in a later stage. */
const MOST_STAGES = 4;

function converting(cloud: Cloud): Cloud {
  const { sync } = cloud;
  return {
    ...cloud,
    sync: {
      plan: (scope, options) => sync.plan(scope, { ...options, convert: true }),
      repair: (plan, options) => sync.repair(plan, options),
      observe: () => sync.observe(),
    },
  };
}

/** The old forms that `plan`, a result of `planSync`, leaves alone. It costs a second plan on an upgraded cloud. */
export async function findOldForms(cloud: Cloud, { request, northbound }: SyncPlan): Promise<OldForm[]> {
  const { target, writers, earlier } = await currentReleases(cloud);
  const isUpgraded = earlier.length > 0 || writers.some(({ name }) => name !== target.name);
  // Lists and the common drop's logging stay even where no other old form does.
  const { gatewayGroups, groupsLogDrops } = target.traits;
  const hasLastForms = (observed: Observed): boolean =>
    (gatewayGroups && !observed.all(LIST)[Symbol.iterator]().next().done) ||
    (groupsLogDrops && commonDropAcls(observed).some(({ log }) => log));
  if (!isUpgraded && !(await examine(cloud, hasLastForms))) return [];
  const { scope = 'all', force, signal } = request;
  const plain = new Map(northbound.units.map((each) => [each.unit, each]));
  const { units } = await cloud.sync.plan(scope, { convert: true, force, signal });
  return units.flatMap(({ unit, name, ...converted }) => {
    const { changes: drift = [], withheld = [], warnings = [], blocked } = plain.get(unit) ?? {};
    const known = new Set([...drift, ...withheld].map(subjectOf));
    const changes = converted.changes.filter((change) => !known.has(subjectOf(change)));
    const notes = [...converted.warnings, converted.blocked ?? []]
      .flat()
      .filter((note) => note !== blocked && !warnings.includes(note));
    return changes.length + notes.length > 0 ? { unit, name, changes, notes } : [];
  });
}

function subjectOf(change: Change): string {
  return JSON.stringify([
    change.kind,
    change.table,
    change.key,
    'field' in change && change.field,
    'holder' in change && change.holder,
  ]);
}

/** As `planSync`, with old forms among the differences. It writes nothing. */
export function planConversion(cloud: Cloud, request: SyncRequest): Promise<SyncPlan> {
  return planSync(converting(cloud), request);
}

/** Carries out a plan of `planConversion`. It throws before any write while an older API worker may be running. */
export async function applyConversion(
  cloud: Cloud,
  plan: SyncPlan,
  options: RepairOptions = {},
): Promise<SyncReport> {
  const { force, signal } = plan.request;
  // Replaced rows are no sign of a wrong database, so the brake judges the plan without them.
  if (!options.allowMassDeletion) refuseMassDeletion(await cloud.sync.plan('all', { force, signal }));
  const done: { northbound: SyncReport['northbound'][number][]; sql: SyncReport['sql'][number][] } = {
    northbound: [],
    sql: [],
  };
  for (let [stage, next] = [1, plan]; ; stage++) {
    const { whyNotConvert } = await currentReleases(cloud);
    if (whyNotConvert) throw new Error(`refusing to convert: ${whyNotConvert}`);
    const { northbound, sql } = await applySync(converting(cloud), next, {
      ...options,
      allowMassDeletion: true,
    });
    const written = northbound.filter(({ outcome, changes }) => outcome === 'applied' && changes.length > 0);
    if (written.length === 0 || stage === MOST_STAGES)
      return { northbound: [...done.northbound, ...northbound], sql: [...done.sql, ...sql] };
    done.northbound.push(...written);
    done.sql.push(...sql.filter(({ error }) => error === undefined));
    next = await planConversion(cloud, plan.request);
  }
}
