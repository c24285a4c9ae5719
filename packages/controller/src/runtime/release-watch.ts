import type { Releases } from '@ovnkeeper/neutron';
import type { Controller } from '../controller.js';
import { currentReleases } from '../shared/releases.js';
import { timedJob } from '../timed-job.js';

const CHECK_EVERY_MS = 2000;

/** Says which releases the server reckons with, and why, at its start and whenever that changes. */
export function releaseWatch(): Controller {
  let known: ReturnType<typeof describe> | undefined;
  return timedJob(
    {
      name: 'release',
      everyMs: CHECK_EVERY_MS,
      metrics: () => [
        {
          name: 'ovnkeeper_neutron_release',
          help: 'One for each release of Neutron whose code may be running. Rows are written for the oldest.',
          type: 'gauge',
          value: (known ? [known] : []).flatMap(({ running, schema, reason }) =>
            running.map((release) => ({ labels: { release, schema, reason }, value: 1 })),
          ),
        },
      ],
    },
    async (turn) => {
      const now = describe(await currentReleases(turn));
      if (JSON.stringify(now) !== JSON.stringify(known)) turn.logger.info(now, "Neutron's release");
      known = now;
    },
  );
}

function describe({ writers, target, schema, reason }: Releases): {
  running: string[];
  writesFor: string;
  schema: string;
  reason: string;
} {
  const running = [...new Set(writers.map(({ name }) => name))];
  return { running, writesFor: target.name, schema: schema.name, reason };
}
