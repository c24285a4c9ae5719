import type { Extension } from '../extension/extension.js';
import { neutronOptions } from '../settings/index.js';
import { builtIn } from './built-in.js';
import { kindsInOrder } from './extensions.js';

/** Throws for definitions that could never work, or that contradict each other or Neutron's own. */
export function checkExtensions(extensions: readonly Extension[]): void {
  const names = new Set(builtIn.map(({ name }) => name));
  for (const extension of extensions) {
    if (typeof extension !== 'object' || typeof extension?.name !== 'string' || extension.name === '')
      throw new Error('an extension must be an object with a name');
    if (names.has(extension.name)) throw new Error(`there is an extension ${extension.name} already`);
    names.add(extension.name);
    const fault = faultOf(extension);
    if (fault) throw new Error(`extension ${extension.name}: ${fault}`);
  }
  kindsInOrder([...builtIn, ...extensions]);
}

function faultOf(extension: Extension): string | undefined {
  const { options = {}, tables = [], fields = [], links = [], checks = [], kinds = {} } = extension;
  const [notList] =
    Object.entries({ tables, fields, links, checks }).find(([, each]) => !Array.isArray(each)) ?? [];
  if (notList) return `"${notList}" must be a list`;
  if (tables.some((rule) => !rule?.table || !('key' in rule && 'unit' in rule && 'columns' in rule)))
    return 'each of its tables must come from ownTable(), with key, unit and columns';
  const [unloadable] = Object.entries(kinds).find(([, kind]) => typeof kind?.load !== 'function') ?? [];
  if (unloadable) return `the kind "${unloadable}" has no load function`;
  const taken = Object.keys(options).find((key) => Object.hasOwn(neutronOptions, key));
  return taken && `there is an option ${taken} already`;
}
