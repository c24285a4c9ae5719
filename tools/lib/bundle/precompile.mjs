// Parsing and compiling a large chunk is a third of a short run. Node 20 takes compiled code only for a script, so
// the chunk's body becomes one, with every line where it was. Its imports and exports stay behind in the module.
import { copyFileSync, renameSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { parseSync } from 'rolldown/utils';
import { compiledSuffix } from './embedded/run-script.mjs';

export function precompile(dir, { fileName, code }) {
  const { program, module } = parseSync(fileName, code);
  const statements = program.body.filter(({ type }) => /^(Import|ExportNamed)Declaration$/.test(type));
  const namesIn = (kind) => [
    ...new Set(
      statements
        .filter(({ type }) => type.startsWith(kind))
        .flatMap(({ specifiers }) => specifiers.map(({ local }) => local.name)),
    ),
  ];
  const imported = namesIn('Import');
  const exported = namesIn('Export').filter((name) => !imported.includes(name));
  refuseVariables(program, exported, fileName);

  const body = replaced(code, [
    ...statements.map(({ start, end }) => [start, end, code.slice(start, end).replace(/.+/g, '')]),
    ...module.importMetas.map(({ start, end }) => [start, end, 'import$meta']),
    ...module.dynamicImports.map(({ start }) => [start, start + 'import'.length, 'impor$']),
  ]);
  const source = `(async function (import$meta, impor$, ${imported.join()}) { 'use strict'; ${body}\nreturn [${exported.join()}]; })`;
  const script = fileName.replace(/js$/, 'script.cjs');
  writeFileSync(`${dir}/${script}`, source);
  writeFileSync(`${dir}/${script}${compiledSuffix()}`, compileWhole(source, script));
  renameSync(`${dir}/${fileName}.lines`, `${dir}/${script}.lines`);
  copyFileSync(new URL('embedded/run-script.mjs', import.meta.url), `${dir}/run-script.js`);
  writeFileSync(
    `${dir}/${fileName}`,
    `import { runScript as run$cript } from './run-script.js';
${statements.map(({ start, end }) => code.slice(start, end)).join('\n')}
const [${exported.join()}] = await run$cript(new URL('${script}', import.meta.url))(
  import.meta, (specifier) => import(specifier), ${imported.join()});\n`,
  );
}

/** An export is handed over once, so a later assignment would be lost. */
function refuseVariables({ body }, exported, fileName) {
  for (const { kind, declarations = [] } of body)
    for (const { id, init } of declarations)
      if ((kind === 'let' || !init) && exported.includes(id.name))
        throw new Error(`${fileName} exports the variable ${id.name}`);
}

function replaced(text, replacements) {
  let [result, done] = ['', 0];
  for (const [start, end, replacement] of replacements.toSorted(([left], [right]) => left - right))
    [result, done] = [result + text.slice(done, start) + replacement, end];
  return result + text.slice(done);
}

/** The result keeps this name in place of the one that it is run under, so the name is relative. */
function compileWhole(source, filename) {
  setFlagsFromString('--no-lazy');
  const script = new Script(source, { filename });
  // The result is accepted only under the flags that are set when it is written.
  setFlagsFromString('--lazy');
  return script.createCachedData();
}
