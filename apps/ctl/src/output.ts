import { terminalSafe, terminalSafeJson } from '@ovnkeeper/service';
import { createInterface } from 'node:readline/promises';

/** The streams that the command talks through. */
export interface Terminal {
  readonly stdin: NodeJS.ReadStream;
  readonly stdout: NodeJS.WriteStream;
  readonly stderr: NodeJS.WriteStream;
}

export interface Output {
  readonly terminal: Terminal;
  readonly format: 'text' | 'json';
  /** The result, on standard output. Pass other people's text through `terminalSafe`, or `table`, which does. */
  print(json: unknown, text: () => string): void;
  /** One line of progress or warning, on standard error. */
  note(text: string): void;
  /** Resolves if `yes` is set or the operator agrees. Throws otherwise, and never prompts in a pipe. */
  confirm(question: string, yes: boolean | undefined): Promise<void>;
}

export function terminalOutput(terminal: Terminal, format: Output['format'], signal: AbortSignal): Output {
  const { stdin, stdout, stderr } = terminal;
  return {
    terminal,
    format,
    print(json, text) {
      stdout.write(`${format === 'json' ? terminalSafeJson(json, 2) : text().trimEnd()}\n`);
    },
    note(text) {
      stderr.write(`${terminalSafe(text)}\n`);
    },
    async confirm(question, yes) {
      if (yes) return;
      if (!stdin.isTTY || !stderr.isTTY)
        throw new Error(`${question} Nothing was changed: pass --yes to go ahead.`);
      const prompt = createInterface({ input: stdin, output: stderr });
      const closed = new Promise<string>((resolve) => prompt.once('close', () => resolve('')));
      const asked = prompt.question(`${terminalSafe(question)} [y/N] `, { signal }).catch(() => '');
      const answer = await Promise.race([asked, closed]);
      prompt.close();
      if (!/^y(es)?$/i.test(answer.trim())) throw new Error('Nothing was changed.');
    },
  };
}
