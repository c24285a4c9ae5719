import type { UnitKey } from '@ovnkeeper/revision-sync';
import { abortable } from '@ovnkeeper/work-queue';

export interface WholeAudit {
  /** Every unit has been compared, and these differed. */
  compared(differing: readonly UnitKey[]): void;
  /** New drift may be repaired as it comes. */
  end(): void;
}

/** Who waits for the whole cloud to be compared. Healing and the tasks share one pass, which an audit that begins later makes. */
export class WholeAudits {
  #asked = 0;
  #answered = 0;
  readonly #waiting = new Set<(differing: readonly UnitKey[]) => void>();

  get isAwaited(): boolean {
    return this.#answered < this.#asked;
  }

  ask(): void {
    this.#asked++;
  }

  /** Asks for one, and gives the units that it found to differ. */
  differing(signal: AbortSignal): Promise<readonly UnitKey[]> {
    this.ask();
    return abortable(new Promise((resolve) => this.#waiting.add(resolve)), signal);
  }

  /** One that is given up answers nobody. */
  begin(): WholeAudit {
    const [asked, waiting] = [this.#asked, [...this.#waiting]];
    return {
      compared: (differing) => {
        for (const answer of waiting) if (this.#waiting.delete(answer)) answer(differing);
      },
      end: () => void (this.#answered = asked),
    };
  }
}
