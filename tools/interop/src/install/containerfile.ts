// Carries out the stages of deploy/Containerfile in a folder, for want of a container engine.
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { output, repositoryRoot } from '@ovnkeeper/testbed';
import { DockerfileParser } from 'dockerfile-ast';
import { inRoot, type Entry } from './debian-root.js';

type Step = [keyword: string, text: string];

export interface Image extends Entry {
  readonly root: string;
  readonly entrypoint?: string[];
  readonly cmd?: string[];
  readonly healthcheck?: string[];
}

export const containerfile = readFileSync(join(repositoryRoot, 'deploy/Containerfile'), 'utf8');

/** The steps after the FROM that reads so. */
export function stage(from: RegExp): Step[] {
  const steps = DockerfileParser.parse(containerfile)
    .getInstructions()
    .map((each): Step => [each.getKeyword(), each.getTextContent().replace(/^\w+\s+/, '')]);
  const start = steps.findIndex(([keyword, text]) => keyword === 'FROM' && from.test(text));
  if (start < 0) throw new Error(`no stage is from ${from}`);
  const end = steps.findIndex(([keyword], index) => keyword === 'FROM' && index > start);
  return steps.slice(start + 1, end < 0 ? undefined : end);
}

/** `sources` has the folder of the `context`, and the root of each earlier stage. */
export async function build(steps: Step[], base: Image, sources: Record<string, string>): Promise<Image> {
  let image = base;
  for (const [keyword, text] of steps) {
    const list = (): string[] => JSON.parse(text.slice(text.indexOf('['))) as string[];
    switch (keyword) {
      case 'RUN':
        await output(...inRoot(image.root, ['sh', '-c', text], image));
        break;
      case 'COPY': {
        const [, from = 'context', source = '', target = ''] =
          /^(?:--from=(\S+) )?(\S+) (\S+)$/.exec(text) ?? [];
        const folder = join(image.root, target.startsWith('/') ? '' : (image.workdir ?? ''), target);
        await output('sh', ['-c', `cp -a "$1"/${source} "$2"`, 'sh', sources[from] as string, folder]);
        break;
      }
      case 'WORKDIR':
        mkdirSync(join(image.root, text), { recursive: true });
        image = { ...image, workdir: text };
        break;
      case 'ENV':
        image = {
          ...image,
          env: { ...image.env, ...Object.fromEntries([text.split('=') as [string, string]]) },
        };
        break;
      case 'USER':
        image = { ...image, user: text };
        break;
      case 'ENTRYPOINT':
      case 'CMD':
      case 'HEALTHCHECK':
        image = { ...image, [keyword.toLowerCase()]: list() };
        break;
      default:
        throw new Error(`cannot carry out ${keyword}`);
    }
  }
  return image;
}
