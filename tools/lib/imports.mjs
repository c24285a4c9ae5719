import { readFileSync } from 'node:fs';
import { parseSync, Visitor } from 'oxc-parser';

/** Walks a TypeScript file with ESTree visitors. */
export function visit(file, visitors) {
  new Visitor(visitors).visit(parseSync(file, readFileSync(file, 'utf8')).program);
}

/** Every module that a file names: in imports and re-exports, of values or of types, static or not. */
export function importsOf(file) {
  const specifiers = new Set();
  const add = ({ source }) => typeof source?.value === 'string' && specifiers.add(source.value);
  visit(file, {
    ImportDeclaration: add,
    ImportExpression: add,
    TSImportType: add,
    ExportAllDeclaration: add,
    ExportNamedDeclaration: add,
  });
  return [...specifiers];
}

/** `mysql2` for `mysql2/promise`; undefined for a file or one of Node's own modules. */
export const packageOf = (specifier) => /^(?!\.|node:)(@[^/]+\/)?[^/]+/.exec(specifier)?.[0];
