import { roles, type RoleName } from '@ovnkeeper/controller';
import type { Settings } from '@ovnkeeper/neutron';
import { InvalidArgumentError } from 'commander';

/** Parses one `--role`, which may be repeated and may list several. */
export function parseRoles(text: string, earlier: readonly RoleName[] = []): RoleName[] {
  const names = text
    .split(',')
    .map((name) => name.trim())
    .filter(Boolean);
  if (names.length === 0 || !names.every(isRole)) {
    throw new InvalidArgumentError(`The roles are ${Object.keys(roles).join(', ')}.`);
  }
  return [...new Set([...earlier, ...names])];
}

export function defaultRoles({ DEFAULT }: Settings): RoleName[] {
  const usesRpc = DEFAULT.rpc_workers !== 0 && Boolean(DEFAULT.transport_url);
  return ['events', 'maintenance', 'periodic', ...(usesRpc ? (['rpc'] as const) : [])];
}

function isRole(name: string): name is RoleName {
  return Object.hasOwn(roles, name);
}
