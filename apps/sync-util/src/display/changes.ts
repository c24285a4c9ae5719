import { describeRule, externalId, ruleChanges } from '@ovnkeeper/neutron';
import type { Change, Json } from '@ovnkeeper/revision-sync';

/** One thing to say about a resource. Its texts are not yet safe for a terminal. */
export interface Item {
  sign: '+' | '-' | '~' | '!';
  text: string;
  values?: { from: string; to: string };
  /** The columns of a row that comes or goes. */
  columns?: string[];
}

/** One unit's changes. An ACL that is replaced for a wrong match is one item, which names its rule. */
export function describeChanges(changes: readonly Change[], writes: boolean): Item[] {
  const rules = changes.some(({ kind }) => kind === 'delete') ? ruleChanges(changes) : [];
  if (rules.length === 0) return changes.map((change) => describeChange(change, writes));
  const paired = new Set(rules.flatMap((rule) => rule.changes));
  return [
    ...rules.map(({ ruleId, match, from, to }): Item => {
      const { text, remote } = describeRule(match);
      const rule = `rule ${ruleId.slice(0, 8)} (${text}${remote ? ` ${remote.id.slice(0, 8)}` : ''})`;
      const field = /^\S+ == (?=\S+$)/.exec(from)?.[0];
      const isOneValue = field !== undefined && to.startsWith(field) && !to.includes('&&');
      const difference = isOneValue
        ? `${from.replace(' ==', '')} -> ${to.slice(field.length)}`
        : `${from} -> ${to}`;
      return { sign: '~', text: `${rule}: ${difference}` };
    }),
    ...changes.filter((change) => !paired.has(change)).map((change) => describeChange(change, writes)),
  ];
}

const NAME_KEYS: Readonly<Record<string, string>> = {
  Logical_Switch: externalId.networkName,
  Logical_Switch_Port: externalId.portName,
  Logical_Router: externalId.routerName,
};

/** Neutron no longer knows a resource that it has deleted, but its rows may. */
export function nameInDeletedRows(changes: readonly Change[]): string | undefined {
  for (const change of changes) {
    if (change.kind !== 'delete') continue;
    const ids = (change.row.external_ids ?? {}) as Record<string, string | undefined>;
    const address = ids[externalId.fipId] && (change.row.external_ip as string | undefined);
    const project = ids[externalId.projectId] && `project ${ids[externalId.projectId]}`;
    const name = [ids[NAME_KEYS[change.table] ?? ''] ?? address, project].filter(Boolean).join(', ');
    if (name) return name;
  }
  return undefined;
}

/** A row that is about to be inserted can be looked at afterwards, so `writes` leaves its columns out. */
function describeChange(change: Change, writes: boolean): Item {
  const row = `${change.table} ${change.key}`;
  switch (change.kind) {
    case 'insert':
      return writes ? { sign: '+', text: row } : { sign: '+', text: row, columns: columnsOf(change.row) };
    case 'delete':
      return { sign: '-', text: row, columns: columnsOf(change.row) };
    case 'update':
      return {
        sign: '~',
        text: `${row} ${change.field}`,
        values: { from: show(change.from), to: show(change.to) },
      };
    case 'move':
      return { sign: '~', text: `${row} parent`, values: { from: show(change.from), to: show(change.to) } };
    case 'link':
      return { sign: '+', text: `${row} joins ${change.holder.table} ${change.holder.key}` };
    case 'unlink':
      return { sign: '-', text: `${row} leaves ${change.holder.table} ${change.holder.key}` };
  }
}

function show(value: Json): string {
  return value === null ? '(none)' : JSON.stringify(value);
}

function columnsOf(row: Record<string, Json>): string[] {
  const columns: string[] = [];
  for (const name in row) {
    const text = show(row[name] ?? null);
    if (text !== '""' && text !== '[]' && text !== '{}') columns.push(`${name}=${text}`);
  }
  return columns;
}
