// Makes stack traces name the sources. Nothing is read until a stack is: --enable-source-maps would load every map
// at the start, and keep it.
import { readFileSync } from 'node:fs';

const BUNDLE = new URL('.', import.meta.url).href;
const tables = new Map();

/** See ../line-table.mjs for the format. */
function placeOf(url, line, column) {
  if (!tables.has(url)) tables.set(url, readFileSync(new URL(`${url}.lines`), 'utf8').split('\n'));
  const table = tables.get(url);
  const [, source, sourceLine] = JSON.parse(table[line]).findLast(([from]) => from < column);
  return `${JSON.parse(table[0])[source]}:${sourceLine}`;
}

function describe(frame) {
  const [file, line, column] = [frame.getFileName(), frame.getLineNumber(), frame.getColumnNumber()];
  const text = String(frame);
  try {
    const url = new URL(file, BUNDLE).href;
    return url.startsWith(BUNDLE)
      ? text.replace(`${file}:${line}:${column}`, placeOf(url, line, column))
      : text;
  } catch {
    // The bundler's own code has no source, and an upgrade may have removed the table.
    return text;
  }
}

Error.prepareStackTrace = (error, frames) =>
  [Error.prototype.toString.call(error), ...frames.map(describe)].join('\n    at ');
