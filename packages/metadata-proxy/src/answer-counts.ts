/** @internal */
export class AnswerCounts {
  readonly byStatus = new Map<number, number>();
  seconds = 0;

  add({ status, seconds }: { status: number; seconds: number }, count = 1): void {
    this.byStatus.set(status, (this.byStatus.get(status) ?? 0) + count);
    this.seconds += seconds;
  }
}
