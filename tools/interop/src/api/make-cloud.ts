import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Sandbox, startReference, type Overrides } from '@ovnkeeper/testbed';
import { Activity, type ActivityOptions } from './activity.js';

export interface Recipe extends ActivityOptions {
  steps: number;
  overrides: Overrides;
}

/** Makes a cloud through upstream's API and saves it like those in `fixtures/clouds`, with its calls. */
export async function makeCloud(folder: string, recipe: Recipe): Promise<void> {
  const sandbox = new Sandbox();
  try {
    const reference = await startReference(sandbox, { overrides: recipe.overrides });
    const activity = await Activity.start(reference, recipe);
    await activity.run(recipe.steps);
    // Only the maintenance worker writes Neutron's keys in NB_Global.
    await reference.run('settle');
    await reference.run('dump', folder);
    await writeFile(
      join(folder, 'calls.jsonl'),
      activity.api.calls.map((call) => `${JSON.stringify(call)}\n`),
    );
  } finally {
    await sandbox.stop();
  }
}
