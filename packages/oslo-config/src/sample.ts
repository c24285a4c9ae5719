import { formatValue } from './convert.js';
import { splitKey, type Option, type Options } from './options.js';

const width = 79;

/** A file that sets nothing: every option with its help and default, commented out. */
export function sampleConfig(options: Options): string {
  const groups = new Map<string, string[]>();
  for (const [key, option] of Object.entries(options)) {
    if (option.ignored) continue;
    const { group, name } = splitKey(key);
    groups.set(group, [...(groups.get(group) ?? []), describeOption(name, option)]);
  }
  return [...groups].map(([group, blocks]) => `[${group}]\n\n${blocks.join('\n')}`).join('\n\n');
}

function describeOption(name: string, option: Option): string {
  const comment = wrap(`${option.help ?? ''} (${describeType(option).join('; ')})`);
  const assignment = `#${name} = ${option.sampleDefault ?? formatValue(option.default)}`.trimEnd();
  return `${[...comment, assignment].join('\n')}\n`;
}

function describeType(option: Option): string[] {
  const facts: string[] = [option.type === 'multi' ? 'may be repeated' : option.type];
  if ('choices' in option) facts.push(`one of ${option.choices.map((each) => `"${each}"`).join(', ')}`);
  if ('min' in option) facts.push(`at least ${option.min}`);
  if ('max' in option) facts.push(`at most ${option.max}`);
  if (option.deprecatedNames) facts.push(`formerly ${option.deprecatedNames.join(', ')}`);
  return facts;
}

function wrap(text: string): string[] {
  const lines: string[] = [];
  let line = '#';
  for (const word of text.trim().split(/\s+/)) {
    if (line !== '#' && line.length + 1 + word.length > width) {
      lines.push(line);
      line = '#';
    }
    line += ` ${word}`;
  }
  return [...lines, line];
}
