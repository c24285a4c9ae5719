import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, type Sandbox } from '@ovnkeeper/testing';
import { repositoryRoot } from './paths.js';

/** The TypeScript blocks of a Markdown file, named relative to the repository. */
export function codeBlocks(markdownFile: string): string[] {
  const text = readFileSync(join(repositoryRoot, markdownFile), 'utf8');
  return [...text.matchAll(/^```ts\n(.*?)^```$/gms)].map(([, code = '']) => code);
}

/** Type-checks and compiles modules as a user's project would, and returns the folder of the result. */
export async function compileExamples(sandbox: Sandbox, modules: Record<string, string>): Promise<string> {
  // Inside the repository, so that the packages resolve.
  const parent = join(repositoryRoot, '.tap');
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(parent, 'examples-'));
  sandbox.defer(() => rmSync(folder, { recursive: true, force: true }));

  for (const [name, code] of Object.entries(modules)) writeFileSync(join(folder, `${name}.mts`), code);
  const compilerOptions = {
    strict: true,
    target: 'es2023',
    lib: ['esnext'],
    module: 'nodenext',
    types: ['node'],
    skipLibCheck: true,
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const { status, stdout, stderr } = await run(join(repositoryRoot, 'node_modules/.bin/tsc'), ['-p', folder]);
  if (status !== 0) throw new Error(`the examples do not compile:\n${stdout}${stderr}`);
  return folder;
}

/**
 * Compiles an example of a package's README and returns the path of a module to run with Node.
 * `replace` swaps the example's addresses for those of private servers.
 */
export async function readmeExample(
  sandbox: Sandbox,
  packageName: string,
  replace: Record<string, string> = {},
  index = 0,
): Promise<string> {
  let code = codeBlocks(`packages/${packageName}/README.md`)[index];
  if (code === undefined) throw new Error(`the README of ${packageName} has no example ${index}`);
  for (const [text, replacement] of Object.entries(replace)) {
    // Running the example unchanged could reach a server that is not ours.
    if (!code.includes(text)) throw new Error(`the example of ${packageName} no longer contains ${text}`);
    code = code.replaceAll(text, () => replacement);
  }
  return join(await compileExamples(sandbox, { example: code }), 'example.mjs');
}
