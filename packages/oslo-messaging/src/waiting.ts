import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';

/** Ends early, and without an error, when the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => {});
}

/** Settles as `work` does, or rejects with the signal's reason if that aborts first. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort, { once: true });
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

export function whenAborted(signal: AbortSignal): Promise<void> {
  return abortable(new Promise<void>(() => {}), signal).catch(() => {});
}

/** Runs `work` with a signal that aborts with `parent`, or with `timeoutError()` after `ms`. */
export async function withDeadline<T>(
  { ms, parent, timeoutError }: { ms: number; parent: AbortSignal; timeoutError: () => Error },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  parent.throwIfAborted();
  // AbortSignal.any would keep every one of these reachable from a long-lived parent.
  const deadline = new AbortController();
  const follow = (): void => deadline.abort(parent.reason);
  const timer = setTimeout(() => deadline.abort(timeoutError()), ms);
  parent.addEventListener('abort', follow);
  try {
    return await abortable(work(deadline.signal), deadline.signal);
  } finally {
    clearTimeout(timer);
    parent.removeEventListener('abort', follow);
  }
}

/** A controller whose signal any number of calls may wait on. */
export function sharedAbortController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}
