// Finds what would break a program that was written against the released declarations.
//
// Each released declaration that has changed is put beside its successor, under another name. The types that it
// names are thus today's, as they would be in that program, and the compiler says whether one can stand for the other.
import { resolve } from 'node:path';
import {
  declarationOf,
  flowsOf,
  hasModifier,
  importsIn,
  isPrivateClass,
  parse,
  ts,
  withImportNamesOf,
} from './declarations.mjs';

const OLD = 'Released_';

/** An option's help is a literal type, but no promise. */
const withoutWording = (text) => text.replace(/(readonly help): ["'`].*;$/gm, '$1: string;');

/** `released` and `present` map a package's name to its declarations. */
export function typeBreaks(released, present, compilerOptions) {
  const files = new Map([...released].map(([name, text]) => [name, parse(withoutWording(text))]));
  const flows = flowsOf(files);
  const gone = [...files.keys()].filter((name) => !present.has(name));
  const trials = [...files]
    .filter(([name]) => present.has(name))
    .map(([name, file]) =>
      trialOf(name, file, parse(withoutWording(present.get(name))), (flow, type) =>
        flows.has(`${flow} ${name} ${type}`),
      ),
    );

  const { options } = ts.convertCompilerOptionsFromJson({ ...compilerOptions, skipLibCheck: false }, '.');
  const host = ts.createCompilerHost(options);
  const texts = new Map(trials.map(({ path, text }) => [path, text]));
  host.readFile = (path) => texts.get(path) ?? ts.sys.readFile(path);
  const program = ts.createProgram([...texts.keys()], options, host);
  const breaks = trials.flatMap((trial) => judge(trial, program).map((fault) => `${trial.owner}: ${fault}`));
  return [...gone.map((name) => `${name}: the package is gone`), ...new Set(breaks)];
}

function exportsOf(file) {
  return new Set(
    file.statements.flatMap((statement) => {
      if (ts.isExportDeclaration(statement))
        return statement.exportClause.elements.map(({ name }) => name.text);
      return hasModifier(statement, 'export') ? [declarationOf(statement).name.text] : [];
    }),
  );
}

function trialOf(owner, asReleased, present, flows) {
  const released = withImportNamesOf(present, asReleased);
  const exported = exportsOf(present);
  const removed = [...exportsOf(released)].filter((name) => !exported.has(name));
  const declared = present.statements.flatMap((each) => declarationOf(each)?.name.text ?? []);
  const inScope = new Set([...declared, ...importsIn(present).map(({ name }) => name)]);
  const unchanged = new Set(present.statements.map((each) => each.getText()));
  const lines = [present.text, 'type Fits<Target, Source extends Target> = Source;'];
  for (const { name, statement } of importsIn(released))
    if (!inScope.has(name)) lines.push(statement.getText());

  const claims = [];
  const compared = new Set();
  for (const statement of released.statements) {
    const name = declarationOf(statement)?.name;
    if (!name || unchanged.has(statement.getText())) continue;
    if (isPrivateClass(statement) || !(flows('get', name.text) || flows('give', name.text))) {
      if (!inScope.has(name.text)) lines.push(`type ${name.text}${typeParametersOf(statement)} = any;`);
      continue;
    }
    if (!inScope.has(name.text)) {
      const alias = present.statements
        .flatMap((each) => each.exportClause?.elements ?? [])
        .find((each) => each.name.text === name.text)?.propertyName;
      lines.push(alias ? `import ${name.text} = Aliases.${name.text};` : statement.getText());
      if (!alias) continue;
      lines.push(`declare namespace Aliases { export { ${alias.text} as ${name.text} }; }`);
      inScope.add(name.text);
    }
    lines.push(
      released.text.slice(statement.getStart(), name.getStart()) +
        OLD +
        released.text.slice(name.getStart(), statement.end),
    );
    compared.add(name.text);
    claims.push(...claimsAbout(statement, name.text, flows));
  }

  let text = `${lines.join('\n')}\n`;
  const spans = claims.map(({ subject, parameters = '', target, source }, index) => {
    const start = text.length;
    text += `type Claim${index}${parameters} = Fits<${target}, ${source}>;\n`;
    return { subject, start };
  });
  return { owner, path: resolve(`packages/${owner}/released.d.ts`), text, spans, removed, compared };
}

const listOf = (nodes) => nodes.map((each) => each.getText()).join(', ');
const typeParametersOf = ({ typeParameters }) => (typeParameters ? `<${listOf(typeParameters)}>` : '');
/** As a function type, because TypeScript compares a method's own parameters loosely. */
const signatureOf = (node) =>
  `${typeParametersOf(node)}(${listOf(node.parameters)}) => ${node.type?.getText() ?? 'unknown'}`;

function claimsAbout(statement, name, flows) {
  if (ts.isFunctionDeclaration(statement))
    return [{ subject: name, target: signatureOf(statement), source: `typeof ${name}` }];
  if (ts.isVariableStatement(statement))
    return [{ subject: name, target: `typeof ${OLD}${name}`, source: `typeof ${name}` }];

  // The compiler relates two conditional types only if they are written alike.
  if (statement.typeParameters && statement.type && ts.isConditionalTypeNode(statement.type)) return [];
  // A branded type comes only from us, whatever its brand is called.
  if (ts.isTypeAliasDeclaration(statement) && /readonly \[\w+\]\?:/.test(statement.getText())) return [];

  const parameters = typeParametersOf(statement).replace(/\b(const|in|out) (?=[A-Z])/g, '');
  const now = name + (parameters && `<${listOf(statement.typeParameters.map((each) => each.name))}>`);
  const read = { subject: name, parameters, target: OLD + now, source: now };
  const built = { subject: `${name}, as programs make it,`, parameters, target: now, source: OLD + now };
  if (!ts.isClassDeclaration(statement))
    return [...(flows('get', name) ? [read] : []), ...(flows('give', name) ? [built] : [])];

  const calls = statement.members.flatMap((member) => {
    if (hasModifier(member, 'protected')) return [];
    if (ts.isConstructorDeclaration(member))
      return {
        subject: `new ${name}`,
        parameters,
        target: `abstract new ${signatureOf(member)}`,
        source: `typeof ${name}`,
      };
    if (!ts.isMethodDeclaration(member) || !ts.isIdentifier(member.name)) return [];
    const source = `${hasModifier(member, 'static') ? `(typeof ${name})` : now}['${member.name.text}']`;
    return {
      subject: `${name}.${member.name.text}`,
      parameters,
      target: signatureOf(member).replace(/\bthis$/, now),
      source,
    };
  });
  return [read, ...calls];
}

function judge({ path, spans, removed, compared }, program) {
  const checker = program.getTypeChecker();
  const file = program.getSourceFile(path);
  const misfits = program.getSemanticDiagnostics(file).flatMap(({ start, messageText }) => {
    const claim = spans.findLast((span) => span.start <= start);
    const reason = ts.flattenDiagnosticMessageText(messageText, '\n').split('\n').at(-1).trim();
    return claim ? `${claim.subject} has changed: ${reason.replaceAll(OLD, 'released ').slice(0, 240)}` : [];
  });
  const lost = [...compared].flatMap((name) =>
    [ts.SymbolFlags.Type, ts.SymbolFlags.Value].flatMap((meaning) => {
      const [before, now] = [OLD + name, name].map((each) => {
        const found = checker.resolveName(each, file.endOfFileToken, meaning, true);
        const symbol = found && found.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(found) : found;
        return (
          symbol &&
          (meaning === ts.SymbolFlags.Type
            ? checker.getDeclaredTypeOfSymbol(symbol)
            : checker.getTypeOfSymbol(symbol))
        );
      });
      return before && now ? lostMembers(checker, name, before, [now], new Set()) : [];
    }),
  );
  return [...[...removed, ...lost].map((name) => `${name} is gone`), ...misfits];
}

/** Assignability does not miss an optional member or a last parameter, but a program that names one does. */
function lostMembers(checker, path, before, successors, seen) {
  if (seen.has(before) || successors.includes(before)) return [];
  const deeper = new Set([...seen, before]);
  const partsOf = (type) => (type.isUnion() ? type.types : [type]);
  const now = successors.flatMap(partsOf);
  if (before.isUnion()) return before.types.flatMap((part) => lostMembers(checker, path, part, now, deeper));
  if (!(before.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) return [];
  if (now.some(({ flags }) => flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown | ts.TypeFlags.Instantiable)))
    return [];
  const into = (step, type, types) => lostMembers(checker, path + step, type, types, deeper);

  // Another named type is judged under its own name. Only what is put into it, as in Promise<{ ... }>, belongs here.
  const name = (before.aliasSymbol ?? before.symbol)?.name ?? '__';
  if (
    seen.size > 0 &&
    !name.startsWith('__') &&
    !name.startsWith(OLD) &&
    !before.getCallSignatures().length
  ) {
    const argumentsOf = (type) =>
      type.aliasTypeArguments ?? (type.target ? checker.getTypeArguments(type) : []);
    const alike = now.filter((type) => (type.aliasSymbol ?? type.symbol)?.name === name);
    if (alike.length > 0)
      return argumentsOf(before).flatMap((type, index) =>
        into(
          '',
          type,
          alike.flatMap((each) => argumentsOf(each)[index] ?? []),
        ),
      );
  }

  const typeOf = (symbol) => checker.getTypeOfSymbol(symbol);
  // A member under a symbol is a brand, which no program can name.
  const named = before.getProperties().filter((member) => !member.name.startsWith('__@'));
  const members = named.flatMap((member) => {
    const found = now.flatMap((type) =>
      type.getApparentProperties().filter((each) => each.name === member.name),
    );
    return found.length > 0
      ? into(`.${member.name}`, typeOf(member), found.map(typeOf))
      : `${path}.${member.name}`;
  });
  const signaturesOf = (type) => [...type.getCallSignatures(), ...type.getConstructSignatures()];
  const calls = signaturesOf(before).flatMap((signature) => {
    const next = now.flatMap(signaturesOf);
    const parameters = signature.parameters.flatMap((parameter, index) => {
      const found = next.flatMap((each) => each.parameters[index] ?? []);
      return found.length > 0
        ? into(`(${parameter.name})`, typeOf(parameter), found.map(typeOf))
        : `${path}(${parameter.name})`;
    });
    return [
      ...parameters,
      ...into(
        '()',
        signature.getReturnType(),
        next.map((each) => each.getReturnType()),
      ),
    ];
  });
  return [...members, ...calls];
}
