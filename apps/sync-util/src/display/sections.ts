// What there is to say, before it is laid out for a terminal or for a pipe.
import type { SqlChange, SyncPlan, SyncReport } from '@ovnkeeper/neutron';
import type { Change, UndoResult, UnitPlan } from '@ovnkeeper/revision-sync';
import type { ShownPlan } from '../shown-plan.js';
import { summarize, type Summary } from '../summary.js';
import { describeChanges, nameInDeletedRows, type Item } from './changes.js';
import { tallyLines, tallyOf } from './tally.js';

export interface Group {
  unit: string;
  name?: string | undefined;
  items: Item[];
}

export interface Section {
  title?: string;
  /** Stands for the title where each line must make sense alone. */
  tag?: string;
  groups: Group[];
  /** Lines that are laid out already. */
  table?: string[];
  /** A closing sentence. */
  verdict?: { text: string; tone: 'good' | 'notice' | 'bad' };
}

type Entry = [about: { unit: string; name?: string | undefined }, ...items: Item[]];

/** What becomes of a plan. */
export interface Purpose {
  writes: boolean;
  savedTo: string | undefined;
  isJournaled?: boolean;
}

export function planSections(plan: ShownPlan, { writes, savedTo, isJournaled }: Purpose): Section[] {
  const { units } = plan.northbound;
  const summary = summarize(plan);
  const deletions = units.flatMap((unit) =>
    unit.changes.filter((change) => change.kind === 'delete').map((change) => [unit, change] as const),
  );
  const isUnmarked = (change: Change): boolean => change.kind === 'delete' && change.unmarked === true;
  const described = (pick: (unit: UnitPlan) => Change[]): Entry[] =>
    units.flatMap((unit) => {
      const picked = pick(unit);
      if (picked.length === 0) return [];
      const name = unit.name ?? nameInDeletedRows([...unit.changes, ...unit.withheld]);
      return [[{ unit: unit.unit, name }, ...describeChanges(picked, writes)]];
    });
  const findings = (severity: string): Entry[] =>
    plan.findings.filter((each) => each.severity === severity).map((each) => [each, note(each.message)]);

  return [
    section({}, [
      ...described((unit) => unit.changes.filter((change) => !isUnmarked(change))),
      ...plan.sql.map(sqlEntry),
      ...units
        .filter((unit) => unit.recent)
        .map((unit): Entry => [unit, note('changed moments ago: the API may still be writing it')]),
    ]),
    section(
      {
        title: 'Rows to delete that carry no marker (SNAT), so may have been added by hand',
        tag: 'unmarked SNAT',
      },
      described((unit) => unit.changes.filter(isUnmarked)),
    ),
    section(
      { title: "Other owners' rows that go with a deleted parent", tag: 'foreign' },
      deletions.flatMap(([unit, change]) =>
        (change.foreignChildren ?? []).map(({ table, name }): Entry => [
          unit,
          { sign: '-', text: `${table} ${name}, in ${change.table} ${change.key}` },
        ]),
      ),
    ),
    section(
      {
        title: plan.request.savedPlan
          ? 'Not in the saved plan, so left as it is'
          : 'Left as it is in this mode',
        tag: 'withheld',
      },
      [...described((unit) => unit.withheld), ...plan.withheldSql.map(sqlEntry)],
    ),
    section({ title: 'Cannot be repaired', tag: 'problem' }, [
      ...units.flatMap((unit): Entry[] => (unit.blocked === undefined ? [] : [[unit, note(unit.blocked)]])),
      ...findings('problem'),
    ]),
    section({ title: 'Warnings', tag: 'warning' }, [
      ...units.flatMap((unit) => unit.warnings.map((warning): Entry => [unit, note(warning)])),
      ...findings('warning'),
    ]),
    ...releaseSections(plan),
    { groups: [], verdict: planVerdict(summary, plan) },
    ...notice(
      summary.obsolete > 0 && `No longer needed as saved, so left out: ${count(summary.obsolete, 'change')}.`,
    ),
    ...notice(
      (savedTo !== undefined || isJournaled === true) &&
        plan.sql.length > 0 &&
        `A journal records only OVN: "undo" will not take back the ${count(plan.sql.length, 'change')} in SQL.`,
    ),
    ...notice(savedTo !== undefined && `Nothing was changed. The plan is saved in ${savedTo}, for "apply".`),
  ];
}

function releaseSections({ release, oldForms, whyNotConvert }: ShownPlan): Section[] {
  const total = oldForms.reduce((sum, { changes }) => sum + changes.length, 0);
  const advice = whyNotConvert
    ? `They cannot be converted yet: ${whyNotConvert}.`
    : '--convert shows or replaces them.';
  return [
    section(
      { title: 'What converting would change in behaviour', tag: 'converting' },
      oldForms.flatMap((form) => form.notes.map((text): Entry => [form, note(text)])),
    ),
    ...notice(
      oldForms.length > 0 &&
        `Old forms that work, and stay: ${total} in ${count(oldForms.length, 'resource')}. ${advice}`,
    ),
    { groups: [], verdict: { text: release.text, tone: release.writers.length > 1 ? 'notice' : 'good' } },
  ];
}

const MOST_IN_BRIEF = 5;

/** The plan's differences as a table, before its other sections in brief. */
export function summarySections(plan: ShownPlan, purpose: Purpose): Section[] {
  const [, ...others] = planSections(plan, purpose);
  return [
    { groups: [], table: tallyLines(tallyOf(plan)) },
    ...inBrief(others.filter(({ tag }) => tag !== 'withheld')),
  ];
}

/** Of each list, the first few items and the number of the rest. */
export function inBrief(sections: readonly Section[]): Section[] {
  return sections.flatMap(({ groups, ...heading }) => {
    const entries = groups.flatMap((group) => group.items.map((item): Entry => [group, item]));
    const rest = entries.length - MOST_IN_BRIEF;
    return [
      section(heading, entries.slice(0, MOST_IN_BRIEF)),
      ...notice(rest > 0 && `${heading.tag}: ${rest} more; without --summary all are listed.`),
    ];
  });
}

export function resultSections(plan: SyncPlan, report: SyncReport | undefined): Section[] {
  if (!report) return [];
  const { differences, withheld, repaired, leftWrong } = summarize(plan, report);
  if (differences - withheld + repaired + leftWrong === 0) return [];
  const left = section({ title: 'Still wrong', tag: 'not repaired' }, [
    ...report.northbound
      .filter(({ outcome }) => outcome !== 'applied')
      .map((result): Entry => [result, note(`${result.outcome}: ${result.reason}`)]),
    ...report.sql.flatMap(({ change, error }): Entry[] =>
      error ? [[change, note(`${change.summary}: ${error}`)]] : [],
    ),
  ]);
  const text = `Repaired ${count(repaired, 'difference')}${leftWrong > 0 ? `; ${leftWrong} still wrong` : ''}.`;
  return [left, { groups: [], verdict: { text, tone: leftWrong > 0 ? 'bad' : 'good' } }];
}

export function undoSections(results: readonly UndoResult[], cutOff: boolean): Section[] {
  const having = (outcome: UndoResult['outcome']): UndoResult[] =>
    results.filter((each) => each.outcome === outcome);
  const [restored, unchanged, skipped] = [having('restored'), having('unchanged'), having('skipped')];
  const text =
    `Undone: ${restored.length} restored, ${unchanged.length} as before already, ${skipped.length} skipped.` +
    (cutOff ? ' The journal ends in the middle of a record, which was ignored.' : '');
  return [
    section(
      {},
      restored.map((result) => [result, { sign: '~', text: 'restored' }]),
    ),
    section(
      { title: 'Changed since, so skipped', tag: 'skipped' },
      skipped.map((result) => [result, note(result.reason ?? '')]),
    ),
    { groups: [], verdict: { text, tone: skipped.length > 0 ? 'bad' : 'good' } },
  ];
}

function planVerdict(
  { examined, differences, units, withheld, problems, warnings }: Summary,
  { uncheckedPlugins: unchecked, request: { scope = 'all' } }: ShownPlan,
): NonNullable<Section['verdict']> {
  const extras = [
    withheld > 0 && `${withheld} withheld`,
    problems > 0 && count(problems, 'problem'),
    warnings > 0 && count(warnings, 'warning'),
    unchecked.length > 0 && `not checked: ${unchecked.join(', ')}`,
  ].filter(Boolean);
  const tail = extras.length > 0 ? ` (${extras.join(', ')}).` : '.';
  if (differences > 0) {
    return {
      text: `${count(differences, 'difference')} in ${units} of ${count(examined, 'resource')}${tail}`,
      tone: 'notice',
    };
  }
  const hint =
    scope !== 'all' && problems === 0
      ? ' "ovnkeeper explain" also checks what a resource depends on, such as its security groups.'
      : '';
  return {
    text: `No differences in ${count(examined, 'resource')}${tail}${hint}`,
    tone: problems > 0 ? 'bad' : 'good',
  };
}

function section(heading: Pick<Section, 'title' | 'tag'>, entries: readonly Entry[]): Section {
  const groups = new Map<string, Group>();
  for (const [{ unit, name }, ...items] of entries) {
    const group = groups.get(unit);
    if (group) for (const item of items) group.items.push(item);
    else groups.set(unit, { unit, name, items });
  }
  return { ...heading, groups: [...groups.values()] };
}

function notice(text: string | false): Section[] {
  return text ? [{ groups: [], verdict: { text, tone: 'notice' } }] : [];
}

function sqlEntry(change: SqlChange): Entry {
  const sign = ({ insert: '+', update: '~', delete: '-' } as const)[change.kind];
  return [change, { sign, text: `SQL ${change.table}: ${change.summary}` }];
}

const note = (text: string): Item => ({ sign: '!', text });
const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? '' : 's'}`;
