import release2023_1 from './known/2023.1.js';
import release2023_2 from './known/2023.2.js';
import release2024_1 from './known/2024.1.js';
import release2024_2 from './known/2024.2.js';
import release2025_1 from './known/2025.1.js';
import release2025_2 from './known/2025.2.js';
import release2026_1 from './known/2026.1.js';
import release2026_2 from './known/2026.2.js';
import zed from './known/zed.js';
import type { Changes, OptionValues, Release, ReleaseFacts } from './release.js';
import { oldestTraits } from './traits.js';

const files: readonly ReleaseFacts[] = [
  zed,
  release2023_1,
  release2023_2,
  release2024_1,
  release2024_2,
  release2025_1,
  release2025_2,
  release2026_1,
  release2026_2,
];

/** Every known release, oldest first, once for each point release that changed something. */
export const knownReleases: readonly Release[] = unfold();

export const newestRelease = knownReleases.at(-1) as Release;

type Behaviour = Pick<Release, 'traits' | 'defaults' | 'lacksOptions' | 'tasks'>;

function unfold(): Release[] {
  const lacksOptions = files.flatMap(({ addsOptions = [] }) => addsOptions);
  let first: Behaviour = { traits: oldestTraits, defaults: {}, lacksOptions, tasks: [] };
  return files.flatMap((facts, at) => {
    const { name, head, major, untested, points } = facts;
    const lacksInSchema = files.slice(at + 1).flatMap(({ addsToSchema = [] }) => addsToSchema);
    let behaviour = (first = changed(first, facts));
    return Object.entries<Changes>({ [`${major}.0.0`]: {}, ...points }).map(([version, changes]) => {
      behaviour = changed(behaviour, changes);
      return { name, version, head, isTested: !untested && !changes.untested, lacksInSchema, ...behaviour };
    });
  });
}

function changed(before: Behaviour, changes: Changes): Behaviour {
  const { traits, defaults = {}, addsOptions = [], addsTasks = [], dropsTasks = [] } = changes;
  const groups = Object.entries(defaults).map(([group, values]) => [
    group,
    { ...before.defaults[group as keyof OptionValues], ...values },
  ]);
  return {
    traits: { ...before.traits, ...traits },
    defaults: { ...before.defaults, ...(Object.fromEntries(groups) as OptionValues) },
    lacksOptions: before.lacksOptions.filter((name) => !addsOptions.includes(name)),
    tasks: [...before.tasks.filter((name) => !dropsTasks.includes(name)), ...addsTasks],
  };
}

/** What a name such as `2025.1`, or a version such as `26.0.3`, may mean. Empty if it is not known. */
export function releasesCalled(text: string): Release[] {
  if (!/^\d+\.\d+\.\d+$/.test(text))
    return knownReleases.filter(({ name }) => name.toLowerCase() === text.toLowerCase());
  const isReached = ({ version }: Release): boolean =>
    parseInt(version) === parseInt(text) && version.localeCompare(text, 'en', { numeric: true }) <= 0;
  return knownReleases.filter(isReached).slice(-1);
}
