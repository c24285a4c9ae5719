// Module hooks that answer the import of a library with the bundle's own.
const SCHEME = 'ovnkeeper-bundle:';
let bundle;

/** `ovnkeeper/x` is what the root package calls `@ovnkeeper/x`. */
export function libraryOf(specifier, libraries) {
  const name = specifier.replace(/^ovnkeeper\//, '@$&');
  return Object.hasOwn(libraries, name) ? name : undefined;
}

export function initialize(data) {
  bundle = data;
}

export function resolve(specifier, context, next) {
  const name = libraryOf(specifier, bundle.exports);
  return name ? { url: SCHEME + name, format: 'module', shortCircuit: true } : next(specifier, context);
}

export function load(url, context, next) {
  if (!url.startsWith(SCHEME)) return next(url, context);
  const name = url.slice(SCHEME.length);
  const source = `import { libraries } from ${JSON.stringify(bundle.url)};
    export const { ${bundle.exports[name].join()} } = libraries[${JSON.stringify(name)}];`;
  return { format: 'module', source, shortCircuit: true };
}
