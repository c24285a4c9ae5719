// Checks which workspace and which folder may import which, and where SQL is built. lib/layout.mjs has the rules.
import { posix } from 'node:path';
import { folderCircles } from './lib/circles.mjs';
import { importsOf, packageOf, visit } from './lib/imports.mjs';
import { BUILD_NO_QUERIES, LAYERS, MAY_DEPEND_ON, ROLES, SQL_WRITER } from './lib/layout.mjs';
import { readJson, report, sourcesIn, workspacesIn } from './lib/workspaces.mjs';

const RULES = 'tools/lib/layout.mjs';
const WRITE_METHODS = ['insertInto', 'replaceInto', 'mergeInto', 'updateTable', 'deleteFrom'];
const READ_METHODS = ['selectFrom', 'selectNoFrom', 'executeQuery'];
const WRITE_STATEMENT = /^\s*(INSERT|REPLACE|UPDATE|DELETE|TRUNCATE|ALTER|CREATE|DROP)\b/i;

const published = workspacesIn('packages', 'apps');
const siblingsIn = (ranges = {}) =>
  Object.keys(ranges).flatMap((name) => /^@ovnkeeper\/(.*)/.exec(name)?.[1] ?? []);

function* dependencyFaults({ top, name, folder, manifest }) {
  const libraries = published.filter((each) => each.top === 'packages').map((each) => each.name);
  const allowed = top === 'apps' ? libraries : (MAY_DEPEND_ON[name] ?? []);
  for (const sibling of siblingsIn(manifest.dependencies)) {
    if (!allowed.includes(sibling)) yield `${folder} may not depend on ${sibling}: see ${RULES}`;
  }
}

/** The root package bundles what the workspaces need. */
function* rootFaults() {
  const { dependencies = {} } = readJson('package.json');
  const unused = new Set(Object.keys(dependencies));
  for (const { folder, manifest } of published) {
    for (const [name, range] of Object.entries(manifest.dependencies ?? {})) {
      unused.delete(name);
      if (!name.startsWith('@ovnkeeper/') && dependencies[name] !== range)
        yield `package.json needs "${name}": "${range}", as ${folder} has`;
    }
  }
  for (const name of unused) yield `no workspace uses the root's dependency ${name}`;
}

/** nx can order nothing that is in a circle, and it counts what tests depend on too. */
function* workspaceCircleFaults() {
  const pairs = workspacesIn('packages', 'apps', 'tools').flatMap(({ name, manifest }) =>
    siblingsIn({ ...manifest.dependencies, ...manifest.devDependencies }).map((to) => [`${name}/`, `${to}/`]),
  );
  for (const circle of folderCircles(pairs))
    yield `workspaces depend on each other in a circle: ${circle.map(([from]) => from.slice(0, -1)).join(', ')}`;
}

function* folderFaults({ name, folder }) {
  const source = `${folder}/src`;
  const files = sourcesIn(source).map((file) => `${source}/${file}`);
  const compiled = new Map(files.map((file) => [file.replace(/\.tsx?$/, '.js'), file]));
  const imports = files.flatMap((from) =>
    importsOf(from)
      .filter((specifier) => specifier.startsWith('.'))
      .flatMap((specifier) => compiled.get(posix.join(posix.dirname(from), specifier)) ?? [])
      .map((to) => [from, to]),
  );

  const layers = LAYERS[name];
  if (layers) {
    const rankOf = (file) =>
      file === `${source}/index.ts`
        ? Infinity
        : layers.findIndex((layer) => file.startsWith(`${source}/${layer}/`));
    for (const file of files) if (rankOf(file) < 0) yield `${file} is in none of the layers of ${RULES}`;
    for (const [from, to] of imports) {
      if (rankOf(from) >= 0 && rankOf(to) > rankOf(from)) yield `${from} imports from a later layer: ${to}`;
    }
  }

  const roleOf = (file) => new RegExp(`^${ROLES}/([^/]+)/`).exec(file)?.[1];
  const gathersRoles = (file) => [source, ROLES].includes(posix.dirname(file));
  for (const [from, to] of imports) {
    if (gathersRoles(from) || !to.startsWith(`${ROLES}/`) || (roleOf(from) && roleOf(from) === roleOf(to)))
      continue;
    yield `${from} imports from a role that is not its own: ${to}`;
  }

  for (const circle of folderCircles(imports))
    yield `folders import each other in a circle:${circle.map((pair) => `\n  ${pair.join(' imports ')}`).join('')}`;
}

function* sqlFaults({ name, folder }) {
  for (const file of sourcesIn(`${folder}/src`).map((each) => `${folder}/src/${each}`)) {
    let reads = importsOf(file).some((specifier) => packageOf(specifier) === 'kysely');
    let writes = false;
    visit(file, {
      CallExpression({ callee, arguments: [first] }) {
        const method = callee.property?.name;
        reads ||= READ_METHODS.includes(method);
        writes ||=
          WRITE_METHODS.includes(method) || (method === 'raw' && WRITE_STATEMENT.test(textOf(first)));
      },
      TaggedTemplateExpression({ tag, quasi }) {
        writes ||= tag.name === 'sql' && WRITE_STATEMENT.test(textOf(quasi));
      },
    });
    if (writes && !file.startsWith(`${SQL_WRITER}/`))
      yield `${file} writes SQL, which only ${SQL_WRITER} may`;
    else if (reads && BUILD_NO_QUERIES.includes(name)) yield `${file} imports kysely or builds a query`;
  }
}

const textOf = (literal) => literal?.quasis?.[0].value.raw ?? String(literal?.value);

report([
  ...rootFaults(),
  ...workspaceCircleFaults(),
  ...published.flatMap((each) => [...dependencyFaults(each), ...folderFaults(each), ...sqlFaults(each)]),
]);
