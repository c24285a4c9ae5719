// Reads the declarations of an API report.
import { createRequire } from 'node:module';

// TypeScript 7 has no compiler API, and API Extractor brings the last release that has.
export const ts = createRequire(import.meta.resolve('@microsoft/api-extractor'))('typescript');

export const parse = (text) => ts.createSourceFile('report.d.ts', text, ts.ScriptTarget.Latest, true);

export const hasModifier = (node, name) => node.modifiers?.some((each) => each.getText() === name) ?? false;

const isType = (statement) => ts.isInterfaceDeclaration(statement) || ts.isTypeAliasDeclaration(statement);

/** A class that is not exported cannot be named, and is no promise. */
export const isPrivateClass = (statement) =>
  ts.isClassDeclaration(statement) && !hasModifier(statement, 'export');

/** The name that a node refers to, if it is a reference. */
const referenceIn = (node) =>
  node.typeName ?? node.exprName ?? (ts.isExpressionWithTypeArguments(node) && node.expression);

/** What a statement declares: a function, class, interface, type or constant. */
export const declarationOf = (statement) =>
  ts.isVariableStatement(statement) ? statement.declarationList.declarations[0] : statement.name && statement;

/** Each name that a file imports, with its statement. A report has one name in each. */
export function importsIn(file) {
  return file.statements.filter(ts.isImportDeclaration).map((statement) => {
    const { name, namedBindings } = statement.importClause;
    const { text } = name ?? namedBindings.name ?? namedBindings.elements[0].name;
    return { name: text, statement };
  });
}

/** A report calls the second of two imports of one name `Name_2`. This gives `file` the numbering of `other`. */
export function withImportNamesOf(other, file) {
  const originOf = ({ name, statement }) => `${name.replace(/_\d+$/, '')} ${statement.moduleSpecifier.text}`;
  const theirs = new Map(importsIn(other).map((each) => [originOf(each), each.name]));
  const names = new Map(importsIn(file).map((each) => [each.name, theirs.get(originOf(each))]));
  const uses = [];
  const find = (node) => {
    const named = referenceIn(node);
    if (named && names.get(named.text)) uses.unshift(named);
    ts.forEachChild(node, find);
  };
  find(file);
  return parse(
    uses.reduce(
      (text, use) => text.slice(0, use.getStart()) + names.get(use.text) + text.slice(use.end),
      file.text,
    ),
  );
}

/** A report's code, without comments and without what is marked `@internal`. */
export function promisedIn(report) {
  const file = parse(/^```ts\n(.*)^```/ms.exec(report)[1]);
  const internal = [];
  const find = (node) => {
    const comments = file.text.slice(node.pos, node.getStart());
    if (/\/\/ @internal/.test(comments)) internal.unshift(node);
    else ts.forEachChild(node, find);
  };
  ts.forEachChild(file, find);
  return withoutComments(
    internal.reduce((text, { pos, end }) => text.slice(0, pos) + text.slice(end), file.text),
  );
}

/** All of a report's code. */
export const codeIn = (report) => withoutComments(/^```ts\n(.*)^```/ms.exec(report)[1]);

const withoutComments = (text) => text.replace(/^\s*(\/\/.*)?\n/gm, '');

/**
 * Which way each named type flows in the released packages: `give` if programs hand it to us, `get` if we hand it
 * to them. What they give may widen, and what they get may gain members. A type with neither is out of reach.
 * `files` are by package name, and the keys of the result are such as `get ovsdb Replica`.
 */
export function flowsOf(files) {
  const flows = new Set();
  const imports = new Map([...files].map(([owner, file]) => [owner, importsIn(file)]));
  const moduleOf = (owner, name) =>
    imports.get(owner).find((each) => each.name === name)?.statement.moduleSpecifier.text;
  function mark(owner, name, flow) {
    const file = files.get(owner);
    if (!file || flows.has(`${flow} ${owner} ${name}`)) return;
    flows.add(`${flow} ${owner} ${name}`);
    const from = moduleOf(owner, name);
    if (from) mark(from.replace('@ovnkeeper/', ''), name, flow);
    for (const statement of file.statements) {
      if (declarationOf(statement)?.name.text !== name || isPrivateClass(statement)) continue;
      // Only we make a class's instances and a constant, wherever they are passed later.
      follow(owner, statement, isType(statement) ? flow : 'get');
    }
  }
  function follow(owner, node, flow) {
    const named = referenceIn(node);
    if (named) mark(owner, named.getText(), flow);
    // Programs do not make the tables that Kysely<Tables> describes.
    const isForeign = named && moduleOf(owner, named.getText())?.startsWith('@ovnkeeper/') === false;
    const passed = ts.isParameter(node) ? { get: 'give', give: 'get' }[flow] : flow;
    const inner = isForeign ? 'get' : passed;
    ts.forEachChild(node, (child) => follow(owner, child, inner));
  }
  const exported = [...files].flatMap(([owner, file]) =>
    file.statements
      .filter((each) => hasModifier(each, 'export'))
      .map((each) => [owner, declarationOf(each).name.text, isType(each)]),
  );
  for (const [owner, name, type] of exported) if (!type) mark(owner, name, 'get');
  for (const [owner, name] of exported) if (!flows.has(`give ${owner} ${name}`)) mark(owner, name, 'get');
  return flows;
}
