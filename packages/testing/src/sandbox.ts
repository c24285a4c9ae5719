import { Scratch, waitFor, type Process } from '@ovnkeeper/private-servers';

const COVERAGE_GRACE_MS = 3000;

/** A test's temporary folder and the processes that work in it. */
export class Sandbox extends Scratch {
  /** A sandbox that ends with a tap test. */
  static for(test: { teardown(cleanup: () => Promise<void>): void }): Sandbox {
    const sandbox = new Sandbox();
    test.teardown(() => sandbox.stop());
    return sandbox;
  }

  protected override async end(child: Process): Promise<void> {
    // Node writes its coverage as it exits, which a killed process never does.
    if (process.env.NODE_V8_COVERAGE) {
      child.signal('SIGTERM');
      await waitFor('an exit', () => !child.running, COVERAGE_GRACE_MS).catch(() => {});
    }
    await super.end(child);
  }
}
