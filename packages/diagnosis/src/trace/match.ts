// Tests a packet against the match of an ACL. It knows as much of OVN's language as the projections write.
import { covers } from '../covers.js';
import { PROTOCOLS, versionOf, type Packet } from './packet.js';

export interface MatchContext {
  packet: Packet;
  /** The port groups of the ports by which the packet enters and leaves the switch. */
  inport: ReadonlySet<string>;
  outport: ReadonlySet<string>;
  isInSet(name: string, address: string): Promise<boolean>;
}

export interface Comparison {
  field: string;
  operator?: string;
  values: string[];
}

export type Expression = Comparison | { all: Expression[] } | { any: Expression[] } | { not: Expression };

export class UnreadableMatchError extends Error {}

export function parseMatch(text: string): Expression {
  const tokens = text.match(/&&|\|\||[=!<>]=|[^\s(){},!<>=&|]+|\S/g) ?? [];
  let at = 0;
  const take = (token: string): boolean => tokens[at] === token && ++at > 0;
  const fail = (): never => {
    throw new UnreadableMatchError(`cannot read the match ${JSON.stringify(text)}`);
  };
  const word = (): string => tokens[at++] ?? fail();
  const list = <Item>(separator: string, item: () => Item): Item[] => {
    const items = [item()];
    while (take(separator)) items.push(item());
    return items;
  };
  const closed = <Inner>(inner: Inner, bracket: string): Inner => (take(bracket) ? inner : fail());
  const term = (): Expression => {
    if (take('!')) return { not: term() };
    if (take('(')) return closed(expression(), ')');
    const field = word();
    if (!/^([=!<>]=|[<>])$/.test(tokens[at] ?? '')) return { field, values: [] };
    return { field, operator: word(), values: take('{') ? closed(list(',', word), '}') : [word()] };
  };
  const expression = (): Expression => {
    const any = list('||', () => ({ all: list('&&', term) }));
    return any.length === 1 && any[0] ? any[0] : { any };
  };
  const parsed = expression();
  return at === tokens.length ? parsed : fail();
}

const namesSet = (term: Expression): boolean => 'field' in term && term.values.some((v) => v.startsWith('$'));

export async function holds(expression: Expression, context: MatchContext): Promise<boolean> {
  if ('field' in expression) return compare(expression, context);
  if ('not' in expression) return !(await holds(expression.not, context));
  // A set costs a read, and becomes part of the path, so it is asked last.
  const terms = 'all' in expression ? expression.all : expression.any;
  const decisive = 'any' in expression;
  for (const term of terms.toSorted((a, b) => Number(namesSet(a)) - Number(namesSet(b))))
    if ((await holds(term, context)) === decisive) return decisive;
  return !decisive;
}

async function compare({ field, operator, values }: Comparison, context: MatchContext): Promise<boolean> {
  const { packet } = context;
  const fail = (): never => {
    throw new UnreadableMatchError(`cannot test ${[field, operator, ...values].join(' ').trim()}`);
  };
  const orNot = (isEqual: boolean): boolean =>
    operator === '==' ? isEqual : operator === '!=' ? !isEqual : fail();
  if (field === 'inport' || field === 'outport')
    return orNot(
      values.some((value) => (value.startsWith('@') ? context[field].has(value.slice(1)) : fail())),
    );

  const [layer = '', part] = field.split('.');
  if (!(hasLayer(packet, layer) ?? fail())) return false;
  if (part === undefined) return operator === undefined || fail();
  const actual = valueOf(packet, layer, part) ?? fail();
  if (typeof actual === 'string') {
    for (const value of values) {
      if (!/^(\$.+|[\da-f.:]+(\/\d+)?)$/i.test(value)) fail();
      const isIn = value.startsWith('$')
        ? await context.isInSet(value.slice(1), actual)
        : covers(value, actual);
      if (isIn) return orNot(true);
    }
    return orNot(false);
  }
  const numbers = values.map((value) => (Number.isInteger(Number(value)) ? Number(value) : fail()));
  const [limit = NaN] = numbers;
  const ordered = { '<': actual < limit, '<=': actual <= limit, '>': actual > limit, '>=': actual >= limit };
  return ordered[operator as keyof typeof ordered] ?? orNot(numbers.includes(actual));
}

function hasLayer({ source, protocol }: Packet, layer: string): boolean | undefined {
  if (layer === 'ip') return true;
  if (layer === 'ip4' || layer === 'ip6') return layer === `ip${versionOf(source)}`;
  const name = layer === 'icmp' ? `icmp${versionOf(source)}` : layer;
  return Object.hasOwn(PROTOCOLS, name) ? PROTOCOLS[name as keyof typeof PROTOCOLS] === protocol : undefined;
}

function valueOf(packet: Packet, layer: string, part: string): string | number | undefined {
  const fields: Record<string, string | number | undefined> = layer.startsWith('ip')
    ? { src: packet.source, dst: packet.destination, proto: packet.protocol }
    : { src: packet.sourcePort, dst: packet.destinationPort, type: packet.icmpType, code: packet.icmpCode };
  return Object.hasOwn(fields, part) ? fields[part] : undefined;
}
