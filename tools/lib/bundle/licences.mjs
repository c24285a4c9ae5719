import { readdirSync, readFileSync } from 'node:fs';
import { readJson } from '../workspaces.mjs';

/** The licence and notices of each npm package that one of the files is from. */
export function licencesOf(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const sections = [...folders].map((folder) => {
    const { name, version, license, author } = readJson(`${folder}/package.json`);
    const texts = readdirSync(folder)
      .filter((file) => /^(licen[sc]e|copying|notice)/i.test(file))
      .map((file) => readFileSync(`${folder}/${file}`, 'utf8').trim());
    if (texts.length === 0 && !license)
      throw new Error(`${folder} states no licence, so it cannot be bundled`);
    const text = texts.join('\n\n') || `By ${author?.name ?? author}. The package has no licence file.`;
    return `== ${name} ${version} (${license ?? 'see below'})\n\n${text}\n`;
  });
  return [...new Set(sections)].sort((left, right) => left.localeCompare(right, 'en')).join('\n');
}
