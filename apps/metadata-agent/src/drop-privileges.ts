import { readdirSync, readFileSync } from 'node:fs';

/** Makes this process the user and group `id`. Throws unless the kernel then shows every thread without privileges. */
export function dropPrivileges(id: number): void {
  if (!(id > 0)) throw new Error('the proxy needs the id of a user other than root');
  process.chdir('/');
  try {
    // Where Node cannot change its user, the agent has done so.
    if (process.getuid?.() !== id) {
      process.setgroups?.([]);
      process.setgid?.(id);
      process.setuid?.(id);
    }
  } catch (cause) {
    throw new Error(`cannot become user and group ${id}: ${(cause as Error).message}`, { cause });
  }

  const [ids, none] = [[id, id, id, id].join('\t'), '0'.repeat(16)];
  const capabilities = { CapInh: none, CapPrm: none, CapEff: none, CapAmb: none };
  const expected = Object.entries({ Uid: ids, Gid: ids, Groups: '', ...capabilities, NoNewPrivs: '1' });
  for (const thread of readdirSync('/proc/self/task')) {
    const status = readFileSync(`/proc/self/task/${thread}/status`, 'utf8');
    for (const [name, value] of expected) {
      const found = new RegExp(`^${name}:(.*)`, 'm').exec(status)?.[1]?.trim();
      if (found !== value) throw new Error(`refusing to serve with privileges: ${name} is ${found}`);
    }
  }
}
