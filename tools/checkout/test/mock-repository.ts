import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { repositoryRoot } from '@ovnkeeper/checkout';
import { run, Sandbox } from '@ovnkeeper/testing';

/** A small repository in a temporary folder, for the scripts of `tools` to judge. */
export function mockRepository(t, files: Record<string, string | object>) {
  const sandbox = Sandbox.for(t);
  symlinkSync(join(repositoryRoot, 'node_modules'), sandbox.path('node_modules'));
  function write(more: Record<string, string | object>) {
    for (const [name, content] of Object.entries(more)) {
      mkdirSync(dirname(sandbox.path(name)), { recursive: true });
      writeFileSync(sandbox.path(name), typeof content === 'string' ? content : JSON.stringify(content));
    }
  }
  write({ 'package.json': { name: 'mock', version: '1.0.0', type: 'module' }, ...files });

  async function tool(script: string, args: string[] = [], env: Record<string, string> = {}) {
    const command = [join(repositoryRoot, 'tools', script), ...args];
    const { status, stdout, stderr } = await run(process.execPath, command, { cwd: sandbox.directory, env });
    return { status, text: stdout + stderr };
  }
  return { write, tool, sandbox };
}
