import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { Job, Progress } from './job.js';

export interface Limits {
  /** CPU time and not the clock's, so that a busy machine gives no false alarm. */
  caseCpuMs: number;
  heapMiB: number;
}

export interface Finding {
  index: number;
  what: string;
}

export interface Outcome {
  accepted: number;
  refused: number;
  cpuMs: number;
  findings: Finding[];
}

const POLL_MS = 100;
/** For a case that waits without using the CPU. */
const LONGEST_WAIT_MS = 300_000;
/** Buffers and the runtime's own memory lie outside the heap. */
const OUTSIDE_HEAP_MIB = 512;
const UNSETTLED_AWAIT = 13;

/** Runs the job's cases. After a crash or a hang, a new worker goes on with the next. */
export async function supervise(job: Job, limits: Limits): Promise<Outcome> {
  const outcome: Outcome = { accepted: 0, refused: 0, cpuMs: 0, findings: [] };
  for (let from = job.from; from < job.to && outcome.cpuMs < job.cpuMs;) {
    const { progress, findings } = await runWorker(
      { ...job, from, cpuMs: job.cpuMs - outcome.cpuMs },
      limits,
    );
    outcome.accepted += progress.accepted;
    outcome.refused += progress.refused;
    outcome.cpuMs += progress.cpuMs;
    outcome.findings = outcome.findings.concat(findings);
    from = progress.next + 1;
  }
  return outcome;
}

async function runWorker(job: Job, limits: Limits): Promise<{ progress: Progress; findings: Finding[] }> {
  rmSync(job.progressFile, { force: true });
  const caps = [`--data=${(limits.heapMiB + OUTSIDE_HEAP_MIB) * 2 ** 20}`, '--core=0'];
  const worker = fileURLToPath(new URL('worker.js', import.meta.url));
  const command = [process.execPath, `--max-old-space-size=${limits.heapMiB}`, worker, JSON.stringify(job)];
  const child = spawn('prlimit', [...caps, ...command], { stdio: ['ignore', 'pipe', 'pipe'] });

  let hung = false;
  let latest = { next: -1, at: performance.now() };
  const watchdog = setInterval(() => {
    const cpuMs = cpuMsOf(child.pid);
    const progress = readProgress(job);
    if (progress && progress.next !== latest.next) latest = { next: progress.next, at: performance.now() };
    const spins = progress !== undefined && cpuMs - progress.cpuMs > limits.caseCpuMs;
    if (spins || performance.now() - latest.at > LONGEST_WAIT_MS) hung = child.kill('SIGKILL');
  }, POLL_MS);
  const [stdout, stderr] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]).finally(() => clearInterval(watchdog));

  const progress = readProgress(job);
  if (!progress) throw new Error(`${job.name} did not start, or refuses its valid input:\n${stderr}`);
  const findings = stdout.split('\n').flatMap((line) => (line ? [JSON.parse(line) as Finding] : []));
  if (hung || child.exitCode === UNSETTLED_AWAIT) {
    findings.push({ index: progress.next, what: 'hang' });
    progress.cpuMs += limits.caseCpuMs;
  } else if (child.exitCode !== 0) {
    const why = /^.*(Error|ERROR).*$/m.exec(stderr)?.[0] ?? child.signalCode ?? `status ${child.exitCode}`;
    findings.push({ index: progress.next, what: `crash: ${why}` });
  }
  return { progress, findings };
}

/** Undefined before the first case, or in the middle of a write. */
function readProgress({ progressFile }: Job): Progress | undefined {
  try {
    return JSON.parse(readFileSync(progressFile, 'utf8')) as Progress;
  } catch {
    return undefined;
  }
}

function cpuMsOf(pid: number | undefined): number {
  try {
    // After the command's name, fields 12 and 13 are the user and system time in hundredths of a second.
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ');
    return (Number(fields[11]) + Number(fields[12])) * 10;
  } catch {
    return 0;
  }
}
