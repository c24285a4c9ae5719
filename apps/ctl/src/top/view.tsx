import { Box, render, Text, useApp, useInput, useStdout } from 'ink';
import { useEffect, useReducer, type ReactElement } from 'react';
import type { Terminal } from '../output.js';
import { fit, panelsOf, type Panel, type Readings } from './panels.js';

const colours = { good: 'green', attention: 'yellow', bad: 'red', unknown: 'gray' };
/** Colour is not the only sign, for those who cannot see it. */
const marks = { good: ' ', attention: '*', bad: '!', unknown: ' ' };

const enterAlternateScreen = '\x1b[?1049h\x1b[H';
const leaveAlternateScreen = '\x1b[?1049l';

/** Draws until the operator quits or the signal aborts. */
export async function showLive(
  { stdin, stdout, stderr }: Terminal,
  current: () => Readings,
  signal: AbortSignal,
): Promise<void> {
  stdout.write(enterAlternateScreen);
  const app = render(<Top current={current} />, { stdin, stdout, stderr });
  signal.addEventListener('abort', () => app.unmount());
  if (signal.aborted) app.unmount();
  try {
    await app.waitUntilExit();
  } finally {
    stdout.write(leaveAlternateScreen);
  }
}

export function Top({ current }: { current: () => Readings }): ReactElement {
  const { exit } = useApp();
  const { stdout } = useStdout();
  const [, redraw] = useReducer((frame: number) => frame + 1, 0);
  useInput((input) => input === 'q' && exit());
  useEffect(() => {
    const timer = setInterval(redraw, 500);
    return () => clearInterval(timer);
  }, []);

  // One line is the heading; ink needs the last one empty, or it clears the screen for each frame.
  const panels = fit(panelsOf(current()), (stdout.rows || 24) - 2);
  return (
    <Box flexDirection="column">
      <Box justifyContent="space-between">
        <Text bold>ovnkeeper top</Text>
        <Text dimColor>{`${new Date().toTimeString().slice(0, 8)}  q quits`}</Text>
      </Box>
      {panels.map((panel) => (
        <PanelView key={panel.title} {...panel} />
      ))}
    </Box>
  );
}

function PanelView({ title, tone, summary, details }: Panel): ReactElement {
  return (
    <>
      <Text wrap="truncate">
        <Text bold>{title.padEnd(9)}</Text>
        <Text color={colours[tone]}>{`${marks[tone]} ${summary}`}</Text>
      </Text>
      {details.map((line, index) => (
        <Text key={index} wrap="truncate">{`  ${line}`}</Text>
      ))}
    </>
  );
}
