import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { repositoryRoot } from '@ovnkeeper/checkout';
import t from 'tap';
import { mockRepository } from './mock-repository.js';

const RELEASED = `
  export declare function dropped(): void;
  export interface Options { size?: number; colour?: string }
  export interface Store { read(): string }
  export interface Report { count: number; state: 'done' | 'failed' }
  export declare function open(options: Options, store: Store, more?: { quiet?: boolean }): Report;
  interface Behind { secret: string }
  declare class Private { behind: Behind }
  export declare class Client<T> {
    constructor(hidden?: Private);
    send(what: T, mode: 'a' | 'b'): void;
    close(): void;
    chain(): this;
  }
  /** @internal */
  export declare function forSiblings(): void;
  export {};`;

function changed(...pairs: [string, string][]): string {
  return pairs.reduce((text, [from, to]) => text.replaceAll(from, to), RELEASED);
}

await t.test('the API check', async (t) => {
  const declarations = 'packages/a/dist/src/index.d.ts';
  const { write, tool, sandbox } = mockRepository(t, {
    'tsconfig.base.json': {
      compilerOptions: {
        target: 'es2023',
        lib: ['es5'],
        module: 'nodenext',
        types: [],
        strict: true,
        skipLibCheck: true,
      },
    },
    'packages/a/package.json': { name: '@ovnkeeper/a', type: 'module' },
    [declarations]: RELEASED,
  });
  const check = (...flags: string[]) => tool('api.mjs', ['--types', ...flags]);
  const baseline = () => readFileSync(sandbox.path('api/released/a.d.txt'), 'utf8');
  t.strictSame(await check('--write', '--release'), { status: 0, text: '' });
  const promised = baseline();

  await t.test('lets the API grow, and what is private change, but wants the report renewed', async (t) => {
    write({
      [declarations]: changed(
        ['size?: number;', 'size?: number | string; added?: boolean;'],
        ['count: number;', 'count: number; seconds: number;'],
        ['Private', 'Renamed'],
        ['secret', 'other'],
        ['forSiblings', 'forOthers'],
        ['close(): void;', 'close(force?: boolean): void; flush(): void;'],
        [
          'export declare function dropped(): void;',
          'declare function moved(): void; export { moved as dropped };',
        ],
      ),
    });
    t.match(await check(), { status: 1, text: /^These reports are out of date: a\./ });
  });

  await t.test('fails on each kind of break, also with --write and --release', async (t) => {
    write({
      [declarations]: changed(
        ['export declare function dropped(): void;', ''],
        ['colour?: string', ''],
        ['quiet?: boolean', 'silent?: boolean'],
        ['read(): string', 'read(): string; write(): void'],
        ["'failed'", "'failed' | 'late'"],
        ["'a' | 'b'", "'a'"],
        ['close(): void;', ''],
        ['hidden?: Private', 'hidden: Private'],
      ),
    });
    const { status, text } = await check('--write', '--release');
    t.equal(status, 1);
    for (const fault of [
      'a: dropped is gone',
      'Options.colour is gone',
      'open(more).quiet is gone',
      'Store, as programs make it, has changed',
      'Report has changed',
      'Client.send has changed',
      'Client.close is gone',
      'new Client has changed',
    ])
      t.match(text, fault);
    t.equal(baseline(), promised);
  });
});

await t.test('two imports of one name may change places in a report', async (t) => {
  const { typeBreaks } = await import(join(repositoryRoot, 'tools/lib/api/compatibility.mjs'));
  const report = (first: string, second: string, used: string) =>
    new Map([
      [
        'neutron',
        `import { Chassis } from '@ovnkeeper/${first}';
      import { Chassis as Chassis_2 } from '@ovnkeeper/${second}';
      export function first(): ${used};`,
      ],
    ]);
  process.chdir(repositoryRoot);
  const breaksOf = (used: string) =>
    typeBreaks(report('ovn', 'l3-scheduler', 'Chassis'), report('l3-scheduler', 'ovn', used), {
      module: 'nodenext',
      strict: true,
    });
  t.strictSame(breaksOf('Chassis_2'), []);
  t.match(breaksOf('Chassis'), [/first has changed/]);
});

await t.test('the real commands lack exactly the promises that were made up', async (t) => {
  const { surveyCommands } = await import(join(repositoryRoot, 'tools/lib/api/surface.mjs'));
  const kept = readFileSync(join(repositoryRoot, 'api/released/commands.txt'), 'utf8').trimEnd().split('\n');
  const madeUp = [
    'command ovnkeeper gateways juggle',
    'flag ovnkeeper-sync --force VALUE',
    'option server ovn.no_such_option',
    'route /v2.0/networks',
    'metric ovnkeeper_no_such_total',
    'json ovnkeeper-sync .summary.noSuchField',
  ];
  process.chdir(repositoryRoot);
  t.strictSame((await surveyCommands([...kept, ...madeUp])).gone, madeUp);
});
