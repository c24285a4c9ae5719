import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { codeBlocks, compileExamples, repositoryRoot, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';

await t.test(
  "every package's README has examples, and they compile against its public exports",
  async (t) => {
    const modules: Record<string, string> = {};
    for (const name of readdirSync(join(repositoryRoot, 'packages'))) {
      const blocks = codeBlocks(`packages/${name}/README.md`);
      t.ok(blocks.length > 0, name);
      for (const [index, code] of blocks.entries()) modules[`${name}-${index}`] = code;
    }
    await t.resolves(compileExamples(Sandbox.for(t), modules));
  },
);
