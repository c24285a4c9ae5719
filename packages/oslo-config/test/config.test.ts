import { fixture, readmeExample } from '@ovnkeeper/checkout';
import { output, Sandbox } from '@ovnkeeper/testing';
import fc from 'fast-check';
import { mkdirSync, writeFileSync } from 'node:fs';
import t from 'tap';
import {
  checkFlags,
  ConfigError,
  defaultValues,
  inGroup,
  loadConfig,
  sampleConfig,
  secretsIn,
} from '../src/index.js';

const options = {
  ...inGroup('DEFAULT', {
    debug: { type: 'boolean', default: false, flags: ['debug', 'd'] },
    label: { type: 'string', default: 'none', help: 'A name. '.repeat(20) },
    bus: { type: 'string', secret: 'url' },
  }),
  ...inGroup('ovn', {
    mode: { type: 'string', default: 'log', choices: ['log', 'repair'], deprecatedNames: ['old_mode'] },
    learn: { type: 'boolean', default: true, flags: ['OVN-learn'] },
    timeout: { type: 'integer', default: 180, min: 1 },
    extra: { type: 'dict', default: { a: 'b' } },
    unused: { type: 'integer', ignored: true },
  }),
  ...inGroup('nova', {
    auth_section: { type: 'string' },
    password: { type: 'string', secret: true, lazy: true, sectionOption: 'auth_section' },
  }),
};
const sandbox = Sandbox.for(t);

function save(content: string | Buffer) {
  const path = sandbox.freshPath('file');
  writeFileSync(path, content);
  return path;
}

const load = (content: string | Buffer, ...args: string[]) =>
  loadConfig({ options, args: [...args, '--config-file', save(content)] });
const shown = async (content: string, name: string) =>
  (await load(content)).entries().find((entry) => entry.name === name)?.text;

await t.test('a flag beats the environment and a later file, and each value knows its origin', async (t) => {
  const path = save('[ovn]\nmode = repair\n\ntimeout = 5\nlearn = true\n');
  const env = { OS_OVN__MODE: 'repair', OS_OVN__LEARN: 'no' };
  const config = await loadConfig({ options, args: ['--ovn-mode', 'log', `--config-file=${path}`], env });
  t.strictSame(config.values().ovn, { mode: 'log', learn: false, timeout: 5, extra: { a: 'b' } });
  t.strictSame(
    config.entries().flatMap(({ group, origin }) => (group === 'ovn' ? origin : [])),
    [
      { kind: 'flag', flag: '--ovn-mode' },
      { kind: 'environment', variable: 'OS_OVN__LEARN' },
      { kind: 'file', path, line: 4 },
      { kind: 'default' },
    ],
  );
});

await t.test('flags are spelt as oslo.config spells them', async (t) => {
  t.equal((await load('', '--ovn-nolearn')).get('ovn.learn'), false);
  t.equal((await load('', '--OVN-nolearn')).get('ovn.learn'), false);
  t.equal((await load('', '--ovn-nolearn', '--ovn-learn')).get('ovn.learn'), true);
  t.equal((await load('', '-d')).get('DEFAULT.debug'), true);
  t.equal((await load('[DEFAULT]\ndebug = true', '--nodebug')).get('DEFAULT.debug'), false);
  t.equal((await load('', '--ovn-old_mode=repair', '--ovn-unused', '3')).get('ovn.mode'), 'repair');
  t.throws(() => checkFlags(options, ['--ovn-learn=no']), { message: '--ovn-learn: takes no value' });
  t.throws(() => checkFlags(options, ['--ovn-mode']), { message: '--ovn-mode: needs a value' });
  t.throws(() => checkFlags(options, ['--nova-pasword=hunter2']), {
    message: /^--nova-pasword: unknown flag$/,
  });
  t.throws(() => checkFlags(options, ['--ovn-timeout=0']), { message: /--ovn-timeout: .* at least 1/ });
});

await t.test(
  'default files and directories are read first, unless the command line names its own',
  async (t) => {
    const home = sandbox.freshPath('home');
    mkdirSync(`${home}/.sample/tool.conf.d`, { recursive: true });
    const [project, program, inDir] = ['.sample/sample.conf', 'tool.conf', '.sample/tool.conf.d/a.conf'].map(
      (name) => `${home}/${name}`,
    );
    for (const path of [project, program, inDir, `${home}/sample.conf`]) writeFileSync(path ?? '', '');
    const filesFor = async (...args: string[]) =>
      (
        await loadConfig({
          options,
          args,
          env: { HOME: home },
          search: { project: 'sample', program: 'tool' },
        })
      ).files;
    t.strictSame(await filesFor(), [project, program, inDir]);
    t.strictSame(await filesFor('--config-file', '~/tool.conf'), [inDir, program]);
    t.strictSame(await filesFor('--config-dir', `${home}/.sample`), [project, program, project]);
  },
);

await t.test('errors name file, line, option and the likely cause', async (t) => {
  const failure = (content: string | Buffer) => load(content).then((config) => config.values());
  await t.rejects(failure('[ovn]\n\ntimeout = 5 # s'), {
    message: /file\d+:3: \[ovn\] timeout must be a whole number \(found "5 # s"\); a comment needs a line/,
  });
  await t.rejects(failure('[ovn]\ntimeout = 5\n password = hunter2'), {
    message: /:2: \[ovn\] timeout must be a whole number; the indented line below it is part of its value$/,
  });
  await t.rejects(failure('[nova]\nhunter2'), {
    message: /:2: expected "name = value", a \[section\] or a comment$/,
  });
  await t.rejects(failure(Buffer.from([0x1f, 0x8b, 0, 0])), { message: /not UTF-8 text/ });
  await t.rejects(load('', '--config-file', sandbox.directory), { message: /is a directory/ });
  await t.rejects(load('', '--config-dir', save('')), { message: /is not a directory/ });
});

await t.test('slips that oslo.config passes over are reported, and read as it reads them', async (t) => {
  const path = save(
    '[DEFAULT]\nlabel = a # b\n[ovn]\nMode = repair\nextra = a:b\n mode = c\n[default]\ndebug = 1\nother = 1',
  );
  const slips: string[] = [];
  const config = await loadConfig({
    options,
    args: ['--config-file', path],
    warn: (slip) => slips.push(slip),
  });
  t.strictSame(slips, [
    `${path}:2: [DEFAULT] label takes the comment after it as part of its value`,
    `${path}:4: [ovn] mode is spelt otherwise here, so this line is ignored`,
    `${path}:5: [ovn] extra takes the indented line below it as part of its value`,
    `${path}:8: [DEFAULT] debug is spelt otherwise here, so this line is ignored`,
  ]);
  t.hasStrict(config.values(), { DEFAULT: { label: 'a # b', debug: false }, ovn: { mode: 'log' } });
});

await t.test('a lazy option fails only when read, without showing its secret', async (t) => {
  const values = (await load('[nova]\npassword = hunter$two')).values();
  t.equal(values.ovn.mode, 'log');
  t.strictSame(secretsIn(options, values), []);
  t.throws(() => values.nova.password, { message: /:2: \[nova\] password has a "\$name" .* dollar sign$/ });
});

await t.test('a number set to nothing keeps its default among the values', async (t) => {
  t.equal((await load('[ovn]\ntimeout =')).values().ovn.timeout, 180);
});

await t.test('an option follows the section that another names', async (t) => {
  const config = await load('[nova]\nauth_section = Shared\npassword = own\n[shared]\npassword = theirs');
  t.equal(config.get('nova.password'), 'theirs');
});

await t.test('a "$name" may refer to an option that only the file knows', async (t) => {
  t.equal(
    (await load('[DEFAULT]\nmy_ip = 192.0.2.1\nlabel = at-$my_ip')).get('DEFAULT.label'),
    'at-192.0.2.1',
  );
});

await t.test('secrets are masked, also where they were substituted or swallowed', async (t) => {
  t.equal(await shown('[nova]\npassword = hunter2', 'password'), '****');
  t.equal(await shown('[DEFAULT]\nlabel = ${nova.password}\n[nova]\npassword = hunter2', 'label'), '****');
  t.equal(await shown('[DEFAULT]\nlabel = x\n  password = hunter2', 'label'), '****');
  t.equal(await shown('[DEFAULT]\nbus = rabbit://me:hunter2@one:5672/', 'bus'), 'rabbit://me:****@one:5672/');
  t.equal(await shown('[DEFAULT]\nbus = mysql://db/x?password=hunter2', 'bus'), 'mysql://db/x?password=****');
  const values = (await load('[DEFAULT]\nbus = rabbit://a:p%40ss@one:1,b:word@two:2/')).values();
  t.strictSame(secretsIn(options, values), ['p%40ss', 'p@ss', 'word']);
});

await t.test('no password shows, whatever signs it holds', async (t) => {
  const signs = fc.string({ unit: fc.constantFrom(...'@:/?#&=,%$ 1'.split('')), maxLength: 4 });
  const forms = fc.constantFrom(
    'mysql://u:PW@db/x',
    'rabbit://u:PW@a:1,u:PW@b:2/',
    'mysql://u:PW@',
    'u:PW@db',
  );
  const property = fc.asyncProperty(signs, signs, forms, async (before, between, form) => {
    const url = form.replaceAll('PW', () => `${before}QQ${between}QQ`);
    const entries = (await loadConfig({ options, env: { OS_DEFAULT__BUS: url } })).entries();
    return !entries.some(({ text, error }) => `${text} ${error?.message}`.includes('QQ'));
  });
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 500 }));
});

await t.test('any text either loads or fails with a ConfigError', async (t) => {
  const piece = fc.constantFrom(
    '[ovn]',
    '[DEFAULT]',
    '\n',
    ' ',
    '=',
    ':',
    '$',
    '{',
    '}',
    'label',
    'extra',
    ',',
    '"',
    'constructor',
  );
  const property = fc.asyncProperty(fc.array(piece, { maxLength: 12 }), (pieces) =>
    load(`[DEFAULT]\nlabel =${pieces.join('')}`)
      .then((config) => Boolean(config.values()))
      .catch((error) => error instanceof ConfigError),
  );
  await t.resolves(fc.assert(property, { seed: 2, numRuns: 300 }));
});

await t.test('a file reads the same however it was saved', async (t) => {
  const text = '# café\n[nova]\npassword = sécret\n';
  const variants = {
    'UTF-8 with a mark and CRLF': `\uFEFF${text.replaceAll('\n', '\r\n')}`,
    CR: text.replaceAll('\n', '\r'),
    'two files joined': `\uFEFF[ovn]\n\uFEFF${text}`,
  };
  for (const [name, content] of Object.entries(variants)) {
    t.equal((await load(content)).get('nova.password'), 'sécret', name);
  }
});

await t.test('another encoding is refused at its first line, and never guessed', async (t) => {
  const mixed = Buffer.concat([Buffer.from('[nova]\npassword = sécret\n'), Buffer.from('# café', 'latin1')]);
  await t.rejects(load(mixed), { message: /:3: this is not UTF-8 text; save the file as UTF-8$/ });
  for (const mark of ['', '\uFEFF']) {
    await t.rejects(load(Buffer.from(`${mark}[nova]`, 'utf16le')), { message: /:1: this is not UTF-8/ });
  }
});

await t.test('a remote source is refused, unless a later value empties it', async (t) => {
  const remote = '[DEFAULT]\nconfig_source = vault\n';
  await t.rejects(load(remote), { message: /:2: \[DEFAULT\] config_source is not supported/ });
  await t.resolves(load('[DEFAULT]\nconfig_source =', '--config-file', save(remote)));
});

await t.test('the sample sets nothing, and uncommented it sets the defaults', async (t) => {
  const sample = sampleConfig(options);
  t.ok(sample.split('\n').every((line) => line.length < 80));
  t.ok((await load(sample)).entries().every(({ origin }) => origin.kind === 'default'));
  const uncommented = await load(sample.replace(/^#(\w+ = )/gm, '$1'));
  t.strictSame(uncommented.values(), defaultValues(options));
  t.match(uncommented.entries()[0], { origin: { kind: 'file' } });
});

await t.test("the README's example runs", async (t) => {
  const example = await readmeExample(sandbox, 'oslo-config', {
    '/etc/neutron/neutron.conf': fixture('configs/charms/neutron.conf'),
  });
  t.equal(await output('node', [example]), '[]\ndb.dc1.example /etc/neutron/db-client.ca\n');
});
