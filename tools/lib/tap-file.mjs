// Runs one compiled tap file, and judges it.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';

/** Asked apart from the testbed's own probe, so that a fault in that one cannot switch tests off unnoticed. */
function canIsolate() {
  const namespaces = ['--net', '--mount', '--pid', '--fork', '--mount-proc'];
  const devices = 'ip link add name probe0 type veth peer name probe1 && ip tuntap add dev probe2 mode tap';
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  return spawnSync('unshare', [...namespaces, 'sh', '-c', devices], { env }).status === 0;
}

/** Whether a test with this directive, such as `SKIP needs root`, could not have run here, or was not asked for. */
function isExcused(directive, env) {
  if (directive.startsWith('SKIP filter')) return Boolean(env.TAP_GREP ?? env.TAP_ONLY);
  return directive.startsWith('SKIP cannot build an isolated network') && !canIsolate();
}

/**
 * tap's own runner loads its hooks into every Node process that a test starts, which slows the commands under test
 * and breaks some inside namespaces. So the file runs as a plain program.
 */
export async function runTapFile(file, { env, timeoutSeconds, maySkip, showsComments }) {
  const child = spawn(process.execPath, ['--enable-source-maps', file], {
    stdio: ['ignore', 'pipe', 'pipe'],
    env: { TAP_TIMEOUT: String(timeoutSeconds), ...env },
    timeout: (timeoutSeconds + 30) * 1000,
    killSignal: 'SIGKILL',
  });
  const [stdout, stderr, [status]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);

  const summary = /^# \{ total: .*/m.exec(stdout)?.[0];
  const count = (key) => Number(new RegExp(`${key}: (\\d+)`).exec(summary ?? '')?.[1] ?? 0);
  const skips = [...stdout.matchAll(/^ *(?:(?:not )?ok \d+|1\.\.0)\b.*? # ((?:SKIP|TODO)\b.*)/gm)];
  const unexcused = maySkip ? [] : skips.filter(([, directive]) => !isExcused(directive, env));
  const isEmpty = status === 0 && count('pass') + skips.length === 0;
  const crashed = status !== 0 || summary === undefined;
  const fail = Math.max(count('fail'), Number(crashed || isEmpty)) + unexcused.length;

  const notes = skips.map(
    (skip) => `${unexcused.includes(skip) ? 'could have run' : 'skipped'}: ${skip[0].trim()}`,
  );
  if (isEmpty) notes.push('the file has no tests');
  else if (crashed || count('fail') > 0) notes.unshift(stdout.replace(/^\s*ok .*\n/gm, '') + stderr);
  else if (showsComments) notes.push(...(stdout.match(/# (?<=^ *# )(?!Subtest|time=|\{ total).*/gm) ?? []));
  return { pass: count('pass'), fail, skip: skips.length - unexcused.length, notes };
}
