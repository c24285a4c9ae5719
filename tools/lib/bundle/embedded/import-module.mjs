// Stands in for the file of this name in @ovnkeeper/extensions. A user's module must meet the command's classes, so
// its imports of a bundled library are answered from the bundle, and not with a second copy from the disk.
import Module from 'node:module';
import * as hooks from './hooks.mjs';

let lent;

export async function importModule(specifier) {
  await (lent ??= lendLibraries());
  return import(specifier);
}

async function lendLibraries() {
  const { libraries, url } = await import('bundle:libraries');
  const exportsOf = Object.entries(libraries).map(([name, library]) => [name, Object.keys(library)]);
  const data = { url, exports: Object.fromEntries(exportsOf) };
  // Node 20 has only the second, which takes a thread, and which later versions deprecate.
  if (Module.registerHooks) {
    hooks.initialize(data);
    Module.registerHooks({ resolve: hooks.resolve, load: hooks.load });
  } else Module.register('./hooks.js', import.meta.url, { data });

  const { _load: load } = Module;
  Module._load = (request, ...rest) =>
    libraries[hooks.libraryOf(request, libraries)] ?? load(request, ...rest);
}
