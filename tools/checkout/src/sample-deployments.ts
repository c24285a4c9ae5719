import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Sandbox } from '@ovnkeeper/testing';
import { fixture } from './paths.js';

/** A command line, relative to `fixtures/configs`, and what oslo.config makes of it. Null means unset. */
export interface SampleDeployment {
  args: string[];
  values: Record<string, unknown>;
  sql_url?: object;
  nova_auth?: Record<string, string>;
}

/** These are for parsing only: never connect to what they name. */
export function sampleDeployments(kind: 'server' | 'agent'): [string, SampleDeployment][] {
  const all = JSON.parse(readFileSync(fixture('configs/expected.json'), 'utf8')) as Record<
    string,
    SampleDeployment
  >;
  return Object.entries(all).filter(([name]) => name.endsWith(` ${kind}`));
}

const resavings: Record<string, (text: string) => string> = {
  'a byte order mark and CRLF': (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`,
  'trailing blanks and no final newline': (text) => text.replaceAll('\n', ' \t\n').trimEnd(),
  'other spaces around "="': (text) => text.replace(/^(\w+) *= */gm, '$1\t=\u00a0 '),
  'quoted values': (text) => text.replace(/^(\w+ *= *)([^"'\n]+)$/gm, '$1"$2"'),
  'sections and booleans in capitals': (text) =>
    text.replace(/^\[.*\]$|\b(true|false)$/gim, (all) => all.toUpperCase()),
};

/** Copies of `fixtures/configs` as people and editors save files, each with what was done to it. */
export function resavedDeployments(sandbox: Sandbox): [how: string, folder: string][] {
  return Object.entries(resavings).map(([how, resave]) => {
    const folder = sandbox.freshPath('configs');
    cpSync(fixture('configs'), folder, { recursive: true });
    const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((file) =>
      join(folder, file),
    );
    for (const path of paths.filter((each) => /\.(conf|ini)$/.test(each))) {
      writeFileSync(path, resave(readFileSync(path, 'utf8')));
    }
    return [how, folder];
  });
}
