import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { codeBlocks, compileExamples, readmeExample, repositoryRoot } from '@ovnkeeper/checkout';
import { output, Sandbox } from '@ovnkeeper/testing';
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

// It is run here because this workspace depends on the kit.
await t.test("the test kit's example runs", async (t) => {
  t.equal(await output(process.execPath, [await readmeExample(Sandbox.for(t), 'testing')]), 'blue\n');
});
