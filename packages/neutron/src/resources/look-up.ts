// From what an operator types to the resource that is meant.
import { isIP } from 'node:net';
import { isHostNamed, type Chassis } from '@ovnkeeper/ovn';
import { sql, type RawBuilder, type SqlBool } from 'kysely';
import type { Database } from '../db/tables/index.js';
import { formatAddress, parsePrefix } from './addresses.js';
import { deviceOwner } from './names.js';

/** For each kind in SQL: its table, and the column that people know it by. */
const TABLES = {
  port: ['ports', 'name'],
  floatingIp: ['floatingips', 'floating_ip_address'],
  router: ['routers', 'name'],
  network: ['networks', 'name'],
  subnet: ['subnets', 'name'],
  securityGroup: ['securitygroups', 'name'],
  addressGroup: ['address_groups', 'name'],
} as const;

type SqlKind = keyof typeof TABLES;
/** Apart from `host` and `chassis`, each is a kind of unit too. */
export type ThingKind = SqlKind | 'host' | 'chassis';

export const SQL_KINDS = Object.keys(TABLES) as readonly SqlKind[];
const KINDS: readonly ThingKind[] = [...SQL_KINDS, 'host', 'chassis'];

/** People type a kind in any case, with or without dashes. */
export const foldKind = (kind: string): string => kind.replace(/[-_]/g, '').toLowerCase();

export interface Thing {
  kind: ThingKind;
  /** For a host its name, and for a chassis its name in the southbound database. */
  id: string;
  /** For a floating IP its address, and for a chassis its host. It may be empty. */
  name: string;
  projectId?: string | undefined;
  /** What the text was. By `rule`, the id of one of a security group's rules. */
  by: 'id' | 'prefix' | 'name' | 'address' | 'mac' | 'instance' | 'rule';
}

export interface Searched {
  readonly db: Database;
  chassis(this: void): readonly Chassis[];
}

const LISTED = 10;

/** With no candidates nothing has the name; with some, several things have it. */
export class LookUpError extends Error {
  override readonly name = 'LookUpError';
  readonly candidates: readonly Thing[];

  constructor(text: string, candidates: readonly Thing[], kinds: readonly ThingKind[] = KINDS) {
    const listed = candidates.slice(0, LISTED).map(describe);
    if (candidates.length > LISTED) listed.push(`and ${candidates.length - LISTED} more`);
    const what = kinds.length < SQL_KINDS.length ? `no ${kinds.join(' or ')}` : 'nothing';
    super(
      candidates.length === 0
        ? `${what} has the name, id or address ${JSON.stringify(text)}`
        : `${JSON.stringify(text)} is ambiguous; give one of: ${listed.join(', ')}`,
    );
    this.candidates = candidates;
  }
}

function describe({ kind, id, name, projectId }: Thing): string {
  const details = [name !== '' && JSON.stringify(name), projectId && `project ${projectId}`].filter(Boolean);
  return `${kind}:${id}${details.length > 0 ? ` (${details.join(', ')})` : ''}`;
}

/** The one thing that `text` names. It throws a `LookUpError` if there is none, or several. */
export async function lookUp(cloud: Searched, text: string, kinds = KINDS): Promise<Thing> {
  const found = await findThings(cloud, text, kinds);
  if (found.length !== 1 || !found[0]) throw new LookUpError(text, found, kinds);
  return found[0];
}

/**
 * What a name, an id or its first 4 digits or more, an IP address, a MAC or an instance's id may mean.
 * `KIND:` before it narrows the search. A whole id wins over all else.
 */
export async function findThings(cloud: Searched, text: string, kinds = KINDS): Promise<Thing[]> {
  const [, typed = '', rest = ''] = /^([^:]*):(.*)$/s.exec(text.trim()) ?? [];
  const kind = KINDS.find((each) => foldKind(each) === foldKind(typed));
  const word = (kind ? rest : text).trim();
  if (word === '') return [];
  const wanted = kinds.filter((each) => kind === undefined || each === kind);
  const whole =
    word.length === 36 && isIdPrefix(word) ? await inSql(cloud.db, word, wanted, 'by id alone') : [];
  const isId = whole.length > 0 && !cloud.chassis().some(({ name }) => name === word);
  const found = isId
    ? whole
    : [...(await inSql(cloud.db, word, wanted)), ...(await amongHosts(cloud, word, wanted))];

  const rank = ({ by, name }: Thing): number => {
    if (by === 'id') return 0;
    // Anyone can name a port after the eight digits that we print, so those compete with names.
    if (by === 'prefix' || by === 'rule' || by === 'instance') return word.length >= 8 ? 1 : 3;
    return by === 'name' && name !== word ? 2 : 1;
  };
  const best = found.reduce((least, thing) => Math.min(least, rank(thing)), Infinity);
  const byKey = new Map(
    found.filter((thing) => rank(thing) === best).map((thing) => [`${thing.kind}:${thing.id}`, thing]),
  );
  return [...byKey].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, thing]) => thing);
}

export const isMac = (word: string): boolean => /^([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$/i.test(word);
const isIdPrefix = (word: string): boolean => /^[0-9a-f][0-9a-f-]{3,35}$/i.test(word);

async function inSql(
  db: Database,
  word: string,
  kinds: readonly ThingKind[],
  only?: 'by id alone',
): Promise<Thing[]> {
  const found: Thing[] = [];
  const prefix = isIdPrefix(word) ? `${word}%` : undefined;
  const parsed = isIP(word) && !word.includes('%') ? parsePrefix(word) : undefined;
  const address = parsed && formatAddress(parsed.version, parsed.value);
  for (const kind of SQL_KINDS.filter((each) => kinds.includes(each))) {
    const [table, label] = TABLES[kind];
    const search = async (by: Thing['by'], condition: RawBuilder<SqlBool>): Promise<void> => {
      const { rows } = await sql<{ id: string; name: string | null; project_id: string | null }>`
        select id, ${sql.ref(label)} as name, project_id from ${sql.table(table)} where ${condition}`.execute(
        db,
      );
      for (const { id, name, project_id: projectId } of rows) {
        const isWhole = by === 'prefix' && id === word.toLowerCase();
        found.push({
          kind,
          id,
          name: name ?? '',
          projectId: projectId ?? undefined,
          by: isWhole ? 'id' : by,
        });
      }
    };
    if (prefix) await search('prefix', sql`id like ${prefix}`);
    if (only) continue;
    // A column of three-byte characters cannot be compared with longer ones.
    if (kind !== 'floatingIp') await search('name', sql`convert(name using utf8mb4) = ${word}`);
    else if (address) await search('address', sql`floating_ip_address = ${address}`);

    if (kind === 'securityGroup' && prefix)
      await search(
        'rule',
        sql`id in (select security_group_id from securitygrouprules where id like ${prefix})`,
      );
    if (kind !== 'port') continue;
    if (prefix) await search('instance', sql`device_id like ${prefix} and device_owner not like 'network:%'`);
    if (isMac(word)) await search('mac', sql`mac_address = ${word.toLowerCase().replaceAll('-', ':')}`);
    // A floating IP's own port only reserves the address.
    if (address)
      await search(
        'address',
        sql`device_owner <> ${deviceOwner.floatingIp} and id in (select port_id from ipallocations where ip_address = ${address})`,
      );
  }
  return found;
}

async function amongHosts(cloud: Searched, word: string, kinds: readonly ThingKind[]): Promise<Thing[]> {
  const lower = word.toLowerCase();
  const isHost = (host: string): boolean => isHostNamed(host.toLowerCase(), lower);
  const found: Thing[] = [];
  if (kinds.includes('host')) {
    // A host that has lost its chassis is still named by its ports.
    const bound = await cloud.db.selectFrom('ml2_port_bindings').select('host').distinct().execute();
    const hosts = [...cloud.chassis().map(({ hostname }) => hostname), ...bound.map(({ host }) => host)];
    for (const host of hosts.filter(isHost)) found.push({ kind: 'host', id: host, name: host, by: 'name' });
  }
  if (!kinds.includes('chassis') || found.length > 0) return found;
  return cloud.chassis().flatMap(({ name: id, hostname: name }): Thing[] => {
    if (id === word) return [{ kind: 'chassis', id, name, by: 'id' }];
    if (isHost(name)) return [{ kind: 'chassis', id, name, by: 'name' }];
    return isIdPrefix(word) && id.startsWith(lower) ? [{ kind: 'chassis', id, name, by: 'prefix' }] : [];
  });
}
