import { terminalSafe } from '@ovnkeeper/service';
import { heartbeatAge, shortType } from '../agents.js';
import { troubleOf } from '../gateways/text.js';
import { age, bar, table } from '../table.js';
import type { Facts } from './sources.js';

/** A panel that has not been read yet is absent. */
export type Readings = { readonly [Name in keyof Facts]?: { value: Facts[Name] } | { error: string } };

export interface Panel {
  readonly title: string;
  readonly tone: 'good' | 'attention' | 'bad' | 'unknown';
  readonly summary: string;
  /** Most urgent first, since the end may be cut off. */
  readonly details: readonly string[];
}

type Body = Omit<Panel, 'title'>;

export function panelsOf(readings: Readings): Panel[] {
  const panel = <T>(
    title: string,
    reading: { value: T } | { error: string } | undefined,
    body: (value: T) => Body,
  ): Panel => {
    if (!reading) return { title, tone: 'unknown', summary: 'reading...', details: [] };
    if ('error' in reading) return { title, tone: 'bad', summary: reading.error, details: [] };
    return { title, ...body(reading.value) };
  };
  return [
    panel('Ring', readings.ring, ring),
    panel('Lock', readings.lock, lock),
    panel('Agents', readings.agents, agents),
    panel('Gateways', readings.gateways, gateways),
    panel('Drift', readings.drift, drift),
  ];
}

/** Shares the lines that the summaries leave among the panels' details, and says what was cut. */
export function fit(panels: readonly Panel[], lines: number): Panel[] {
  const used = (limit: number): number =>
    panels.reduce((sum, { details }) => sum + 1 + Math.min(details.length, limit), 0);
  let limit = lines;
  while (limit > 0 && used(limit) > lines) limit--;
  return panels.map((panel) => {
    if (panel.details.length <= limit) return panel;
    const more = `... and ${panel.details.length - limit + 1} more`;
    return { ...panel, details: limit > 1 ? [...panel.details.slice(0, limit - 1), more] : [] };
  });
}

function ring(nodes: Facts['ring']): Body {
  const live = nodes.filter((node) => node.live);
  const rows = [...live, ...nodes.filter((node) => !node.live)].map((node) => [
    node.group,
    node.hostname,
    node.live ? `${Math.round(node.share * 100)}%` : 'expired',
    `${age(node.ageMs)} ago`,
  ]);
  return {
    tone: live.length === 0 ? 'bad' : 'good',
    summary: counts({ live: live.length, expired: nodes.length - live.length }),
    details: aligned(rows),
  };
}

function lock({ held }: Facts['lock']): Body {
  return held
    ? { tone: 'good', summary: 'the maintenance lock is held', details: [] }
    : { tone: 'bad', summary: 'nobody holds the maintenance lock', details: [] };
}

function agents(all: Facts['agents']): Body {
  const inState = (state: string): Facts['agents'] => all.filter((agent) => agent.state === state);
  const [dead, removed, behind] = [inState('dead'), inState('removed'), inState('behind')];
  const rows = [...dead, ...removed, ...behind].map((agent) => [
    agent.state,
    agent.api.host,
    shortType(agent.api),
    agent.lag === undefined ? '' : `lag ${agent.lag}`,
    heartbeatAge(agent),
  ]);
  return {
    tone: toneFor(dead.length, rows.length),
    summary: counts({
      alive: all.length - rows.length,
      behind: behind.length,
      dead: dead.length,
      removed: removed.length,
    }),
    details: aligned(rows),
  };
}

function gateways({ chassis, unhosted }: Facts['gateways']): Body {
  const loads = chassis.map((host) => {
    const [active = 0, ...standby] = host.ranks;
    return { ...host, active, standby: standby.reduce((sum, count) => sum + count, 0) };
  });
  const most = Math.max(...loads.map(({ active }) => active));
  const drained = loads.filter((load) => load.drained).length;
  const dead = loads.filter((load) => load.dead).length;
  const rows = loads
    .toSorted((a, b) => Number(b.dead) - Number(a.dead) || b.active - a.active)
    .map((load) => [
      load.hostname || load.name,
      bar(load.active, most, 12),
      load.active,
      'primary',
      load.standby,
      'standby',
      troubleOf(load),
    ]);
  const routers = loads.reduce((sum, { active }) => sum + active, 0);
  return {
    tone: toneFor(unhosted.length + dead, drained),
    summary: counts({
      chassis: chassis.length,
      'routers hosted': routers,
      unhosted: unhosted.length,
      dead,
      drained,
    }),
    details: aligned(rows),
  };
}

function drift({ auditedAt, examined, units, sqlChanges }: Facts['drift']): Body {
  const settled = units.filter(({ state }) => state !== 'in flight');
  const found = `${settled.length} of ${examined} resources differ`;
  const more = sqlChanges > 0 ? `, ${sqlChanges} SQL rows too` : '';
  return {
    tone: toneFor(settled.length + sqlChanges, units.length),
    summary: `${found}${more}; audited ${age(Date.now() - auditedAt.getTime())} ago`,
    details: units.map(({ unit, name = '', state }) => terminalSafe(`${state.padEnd(9)}  ${unit}  ${name}`)),
  };
}

function toneFor(faults: number, oddities: number): Panel['tone'] {
  if (faults > 0) return 'bad';
  return oddities > 0 ? 'attention' : 'good';
}

/** `3 alive, 1 dead`. Only the first count is shown when it is zero. */
function counts(byLabel: Record<string, number>): string {
  return Object.entries(byLabel)
    .filter(([, count], index) => index === 0 || count > 0)
    .map(([label, count]) => `${count} ${label}`)
    .join(', ');
}

function aligned(rows: readonly (readonly (string | number)[])[]): string[] {
  const noHeading = rows[0]?.map(() => '') ?? [];
  return table(noHeading, rows).split('\n').slice(1);
}
