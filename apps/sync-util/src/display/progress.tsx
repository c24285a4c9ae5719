import { render, Text, type Instance } from 'ink';
import type { ReactElement } from 'react';

const BAR_WIDTH = 30;

function Progress({ activity, fraction }: { activity: string; fraction: number | undefined }): ReactElement {
  if (fraction === undefined) return <Text wrap="truncate">{activity}…</Text>;
  const filled = Math.round(fraction * BAR_WIDTH);
  return (
    <Text wrap="truncate">
      {activity} <Text color="cyan">{'█'.repeat(filled)}</Text>
      <Text dimColor>{'░'.repeat(BAR_WIDTH - filled)}</Text> {Math.floor(fraction * 100)}%
    </Text>
  );
}

/** One live line at the foot of the terminal. */
export class ProgressBar {
  readonly #stdout: NodeJS.WriteStream;
  #view: Instance | undefined;

  constructor(stdout: NodeJS.WriteStream) {
    this.#stdout = stdout;
  }

  show(activity: string, fraction?: number): void {
    const line = <Progress activity={activity} fraction={fraction} />;
    if (this.#view) this.#view.rerender(line);
    else this.#view = render(line, { stdout: this.#stdout, patchConsole: false });
  }

  clear(): void {
    this.#view?.rerender(null);
    this.#view?.clear();
    this.#view?.unmount();
    this.#view = undefined;
  }
}
