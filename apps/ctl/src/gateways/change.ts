import type { GatewayAdmin, GatewayPlan, GatewayView, GroupChange, MoveReport } from '@ovnkeeper/neutron';
import type { Session } from '../session.js';
import { count, hostOf, movesText } from './text.js';

export interface ChangeFlags {
  yes?: boolean;
  dryRun?: boolean;
  batchSize: number;
  pause: number;
  timeout: number;
}

/** Shows a plan, asks, and applies it. It throws if anything is left undone, or in a dry run would be. */
export async function carryOut(
  session: Session,
  admin: GatewayAdmin,
  view: GatewayView,
  flags: ChangeFlags,
  plan: GatewayPlan,
): Promise<void> {
  const { changes, stuck, mark, otherOwners, withoutStandby } = plan;
  const shown = movesText(changes, view);
  if (session.format === 'text') session.print(undefined, () => shown);
  else if (!flags.yes && !flags.dryRun) for (const line of shown.split('\n')) session.note(line);
  const dead = view.deadChassis().map((chassis) => hostOf(chassis, view));
  if (dead.length > 0) session.note(`Dead, and so given nothing: ${dead.sort().join(', ')}`);
  for (const { unit, name, reason } of stuck) session.note(`${unit} (${name}) stays: ${reason}`);
  for (const { unit, name } of withoutStandby ?? [])
    session.note(`${unit} (${name}) is left without a standby`);
  for (const { table, name, isPrimary } of otherOwners ?? [])
    session.note(
      `${table} ${name} is another owner's, and keeps the chassis as ${isPrimary ? 'its primary' : 'a standby'}`,
    );

  let report: MoveReport | undefined;
  try {
    if (mark && !changesMark(plan, view))
      session.note(`${hostOf(mark.chassis, view)} is ${mark.drained ? 'drained already' : 'not drained'}.`);
    if (!flags.dryRun && (changes.length > 0 || changesMark(plan, view))) {
      await session.confirm(question(plan, view), flags.yes);
      report = await admin.apply(plan, {
        batchSize: flags.batchSize,
        pauseMs: flags.pause * 1000,
        confirmMs: flags.timeout * 1000,
        signal: session.signal,
        onProgress: (done, total) => session.note(`${done} of ${count(total, 'group')} changed`),
      });
    }
  } finally {
    // Standard output holds one JSON document, however the command ends.
    if (session.format === 'json')
      session.print({ moves: movesJson(changes, report), stuck, otherOwners, withoutStandby }, () => '');
  }

  const problems = report ? problemsOf(report, flags, session.signal.aborted) : [];
  if (stuck.length > 0) problems.push(`${count(stuck.length, 'group')} cannot leave the chassis`);
  if (problems.length > 0) throw new Error(problems.join('; '));
  if (report)
    session.note(
      otherOwners?.length ? `Done, but for ${count(otherOwners.length, 'row')} of other owners.` : 'Done.',
    );
}

function changesMark({ mark }: GatewayPlan, view: GatewayView): boolean {
  return mark !== undefined && view.isDrained(mark.chassis) !== mark.drained;
}

function question(plan: GatewayPlan, view: GatewayView): string {
  const { changes, mark } = plan;
  const moves = `change ${count(changes.length, 'group')}?`;
  if (!mark || !changesMark(plan, view)) return `Really ${moves}`;
  const marking = `Mark ${hostOf(mark.chassis, view)} as ${mark.drained ? 'drained' : 'usable'}`;
  return changes.length > 0 ? `${marking} and ${moves}` : `${marking}?`;
}

function problemsOf(
  { skipped, reverted, unconfirmed, remaining }: MoveReport,
  flags: ChangeFlags,
  interrupted: boolean,
): string[] {
  const units = (changes: readonly GroupChange[]): string => changes.map(({ unit }) => unit).join(', ');
  const problems: string[] = [];
  if (reverted.length > 0)
    problems.push(
      `the new primary did not claim ${units(reverted)} within ${flags.timeout} s, so the move was taken back`,
    );
  if (unconfirmed.length > 0)
    problems.push(`the new primary had not claimed ${units(unconfirmed)} before the interruption`);
  if (skipped.length > 0)
    problems.push(`${count(skipped.length, 'group')} changed meanwhile and got no move`);
  if (remaining.length > 0)
    problems.push(
      `${interrupted ? 'interrupted' : 'stopped'} with ${count(remaining.length, 'group')} to go`,
    );
  if (skipped.length + unconfirmed.length + remaining.length > 0)
    problems.push('run the command again to go on');
  return problems;
}

function movesJson(changes: readonly GroupChange[], report: MoveReport | undefined): object[] {
  const outcomes = new Map(
    (['done', 'skipped', 'reverted', 'unconfirmed'] as const).flatMap(
      (outcome) => report?.[outcome].map((change) => [change, outcome] as const) ?? [],
    ),
  );
  const members = (priorities: GroupChange['from']): object[] =>
    [...priorities].map(([chassis, priority]) => ({ chassis, priority }));
  return changes.map((change) => ({
    unit: change.unit,
    name: change.name,
    port: change.port,
    from: members(change.from),
    to: members(change.to),
    movesPrimary: change.movesPrimary,
    outcome: outcomes.get(change) ?? 'planned',
  }));
}
