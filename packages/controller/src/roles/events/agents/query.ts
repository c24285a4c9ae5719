import type { NeutronAgent } from '@ovnkeeper/ovn';

const textFilters = [
  'id',
  'agent_type',
  'binary',
  'topic',
  'host',
  'availability_zone',
  'description',
] as const;
const booleanFilters = ['alive', 'admin_state_up'] as const;
/** The whole list always fits one page. */
const pagingParameters = ['limit', 'marker', 'page_reverse', 'sort_key', 'sort_dir'];
const known = new Set<string>([...textFilters, ...booleanFilters, ...pagingParameters, 'fields']);

export function unknownFilters(query: URLSearchParams): string[] {
  return [...new Set(query.keys())].filter((name) => !known.has(name));
}

/** Every filter must match, each by any of its values. */
export function matches(agent: NeutronAgent, query: URLSearchParams): boolean {
  const passes = (name: string, test: (value: string) => boolean): boolean => {
    const values = query.getAll(name).filter((value) => value !== '');
    return values.length === 0 || values.some(test);
  };
  return (
    textFilters.every((name) => passes(name, (value) => agent[name] === value)) &&
    booleanFilters.every((name) =>
      passes(name, (value) => agent[name] === /^(true|t|yes|y|on|1)$/i.test(value)),
    )
  );
}

export function pickFields(agent: object, query: URLSearchParams): object {
  const fields = query.getAll('fields');
  if (fields.length === 0) return agent;
  return Object.fromEntries(Object.entries(agent).filter(([name]) => fields.includes(name)));
}
