// Bundles one command from tsc's output. What the sources import lazily stays in files of its own.
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import { librariesOf } from '../workspaces.mjs';
import { licencesOf } from './licences.mjs';
import { lineTable } from './line-table.mjs';
import { precompile } from './precompile.mjs';

const HARMLESS = ['INEFFECTIVE_DYNAMIC_IMPORT', 'PLUGIN_TIMINGS'];

const embedded = (name) => fileURLToPath(new URL(`embedded/${name}.mjs`, import.meta.url));

const lendingModule = (names) => `
  ${names.map((name, index) => `import * as library${index} from '${name}';`).join('\n')}
  export const libraries = { ${names.map((name, index) => `'${name}': library${index}`).join()} };
  export const url = import.meta.url;`;

const plugin = (libraries) => ({
  name: 'ovnkeeper',
  resolveId: {
    filter: { id: /^bundle:|\/import-module\.js$/ },
    handler: (id) => (id.startsWith('bundle:') ? `\0${id}` : embedded('import-module')),
  },
  load: {
    filter: { id: /bundle:|\/(apps|packages)\/[^/]+\/dist\/src\// },
    handler(id) {
      // kysely's builders are part of what an extension is given.
      if (id === '\0bundle:libraries') return lendingModule([...libraries, 'kysely']);
      if (id.startsWith('\0bundle:'))
        return [embedded('stack-traces'), id.slice('\0bundle:'.length)]
          .map((file) => `import ${JSON.stringify(file)};`)
          .join('\n');
      if (!existsSync(`${id}.map`)) return undefined;
      return { code: readFileSync(id, 'utf8'), map: readFileSync(`${id}.map`, 'utf8') };
    },
  },
});

/** Tables that mysql2 requires when it needs them, which is seldom. Left in, they are a third of all that is parsed. */
const SELDOM_REQUIRED = /^(\.\/tables\/[\w-]+\.json|aws-ssl-profiles)$/;

/** Adds to `found` the file name and the source of each that the bundle asks for. */
const keepApart = (found) => ({
  name: 'keep-apart',
  resolveId: {
    filter: { id: SELDOM_REQUIRED },
    handler(id, importer) {
      const file = id.endsWith('.json') ? basename(id) : `${id}.cjs`;
      found.set(file, createRequire(importer).resolve(id));
      return { id: `./${file}`, external: true };
    },
  },
});

async function chunksOf(options) {
  const { output } = await build({
    platform: 'node',
    tsconfig: false,
    onLog(level, log) {
      if (level === 'warn' && !HARMLESS.includes(log.code)) throw new Error(log.message);
    },
    ...options,
  });
  return output.filter(({ type }) => type === 'chunk');
}

/** A smaller program gains too little for the memory that its compiled code takes. */
const LARGE_PROGRAM_BYTES = 1_500_000;
const LARGE_CHUNK_BYTES = 50_000;

/** The large ones among the chunks that a large program loads at its start. */
function worthCompiling(chunks) {
  const loaded = new Set(chunks.filter(({ fileName }) => fileName === 'main.js'));
  for (const { imports } of loaded)
    for (const chunk of chunks) if (imports.includes(chunk.fileName)) loaded.add(chunk);
  const bytes = [...loaded].reduce((sum, { code }) => sum + code.length, 0);
  return bytes > LARGE_PROGRAM_BYTES ? [...loaded].filter(({ code }) => code.length > LARGE_CHUNK_BYTES) : [];
}

/** Each `src/*main.ts` is a program. */
export async function buildBundle(folder) {
  const dir = `${folder}/dist/bundle`;
  const libraries = librariesOf(folder);
  const programs = readdirSync(`${folder}/src`).flatMap((file) => /^(.*main)\.ts$/.exec(file)?.[1] ?? []);
  const apart = new Map();
  rmSync(dir, { recursive: true, force: true });
  const chunks = await chunksOf({
    input: {
      ...Object.fromEntries(
        programs.map((name) => [name, `bundle:${resolve(folder, `dist/src/${name}.js`)}`]),
      ),
      ...(libraries.includes('@ovnkeeper/extensions') && { hooks: embedded('hooks') }),
    },
    // ink asks for these only to reach React's debugger.
    external: ['react-devtools-core', 'ws'],
    transform: { define: { 'process.env.NODE_ENV': '"production"' } },
    plugins: [plugin(libraries), keepApart(apart)],
    output: {
      dir,
      // V8 then holds the source in one byte for each character.
      charset: 'ascii',
      keepNames: true,
      comments: false,
      minify: false,
      sourcemap: true,
      sourcemapExcludeSources: true,
    },
  });
  for (const { fileName, map } of chunks)
    if (map) writeFileSync(`${dir}/${fileName}.lines`, lineTable(map, dir));
  for (const chunk of worthCompiling(chunks)) precompile(dir, chunk);
  for (const [file, input] of apart)
    if (file.endsWith('.json')) copyFileSync(input, `${dir}/${file}`);
    else chunks.push(...(await chunksOf({ input, output: { file: `${dir}/${file}`, format: 'cjs' } })));
  writeFileSync(`${dir}/THIRD-PARTY-LICENSES`, licencesOf(chunks.flatMap(({ moduleIds }) => moduleIds)));
}
