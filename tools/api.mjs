// Fails if anything that api/released promises is gone or has changed, or if a report in api/ is out of date.
// usage: api.mjs [--write] [--types] [--release]
//   --write     updates the reports; a broken promise fails all the same
//   --types     looks only at the libraries, and starts no server
//   --release   if no promise is broken, promises all that there is now
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { typeBreaks } from './lib/api/compatibility.mjs';
import { codeIn, promisedIn } from './lib/api/declarations.mjs';
import { extractReports } from './lib/api/reports.mjs';
import { surveyCommands } from './lib/api/surface.mjs';
import { readJson, report, workspacesIn } from './lib/workspaces.mjs';

const RELEASED = 'api/released';
const SURFACE = `${RELEASED}/commands.txt`;
const flag = { type: 'boolean' };
const { values: flags } = parseArgs({ options: { write: flag, types: flag, release: flag } });

const { target, lib, module, types, strict, skipLibCheck } = readJson('tsconfig.base.json').compilerOptions;
const compilerOptions = { target, lib, module, types, strict, skipLibCheck };
const names = workspacesIn('packages').map(({ name }) => name);
const reports = extractReports(names, compilerOptions, flags.write);

mkdirSync(RELEASED, { recursive: true });
const released = readdirSync(RELEASED)
  .filter((file) => file.endsWith('.d.txt'))
  .map((file) => [file.replace('.d.txt', ''), readFileSync(`${RELEASED}/${file}`, 'utf8')]);
const present = reports.map((each) => [each.name, codeIn(each.report)]);
const breaks = typeBreaks(new Map(released), new Map(present), compilerOptions);

const promised = existsSync(SURFACE) ? readFileSync(SURFACE, 'utf8').trimEnd().split('\n') : [];
const { facts, gone } = flags.types ? { gone: [] } : await surveyCommands(promised);
breaks.push(...gone.map((fact) => `gone: ${fact}`));

if (flags.release && breaks.length === 0) {
  for (const each of reports) writeFileSync(`${RELEASED}/${each.name}.d.txt`, promisedIn(each.report));
  if (facts) writeFileSync(SURFACE, `${facts.join('\n')}\n`);
}
const outdated = reports.filter(({ differs }) => differs).map(({ name }) => name);
report([
  ...breaks,
  ...(breaks.length > 0 ? ['What was released must keep working: move and alias, never remove.'] : []),
  ...(outdated.length > 0
    ? [`These reports are out of date: ${outdated.join(', ')}. Run: npm run api -- --write`]
    : []),
]);
