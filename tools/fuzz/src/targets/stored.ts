import { fixture } from '@ovnkeeper/checkout';
import { FileFormatError, Journal, readSavedPlan } from '@ovnkeeper/revision-sync';
import { hash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { mutate, mutateBytes, mutateJson } from '../mutate.js';
import type { Target } from '../target.js';

const isOwnError = (error: Error): boolean => error instanceof FileFormatError;
const savedPlan = readFileSync(fixture('formats/v1/plan.json'));
const savedJournal = readFileSync(fixture('formats/v1/journal.jsonl'));

export const plan: Target = {
  valid: [savedPlan],
  generate: (random) => mutate(random, JSON.parse(savedPlan.toString())),
  parse(input, file) {
    writeFileSync(file, input);
    return readSavedPlan(file, 'neutron:revision_number');
  },
  isOwnError,
};

export const journal: Target = {
  valid: [savedJournal],
  generate(random) {
    if (random.oneIn(3)) return mutateBytes(random, savedJournal);
    const lines = savedJournal.toString().trimEnd().split('\n');
    const at = random.below(lines.length);
    const { sum, ...record } = JSON.parse(lines[at]!) as { sum?: string };
    const text = mutateJson(random, record);
    // With a wrong checksum the record would not be looked at.
    lines[at] = sum ? `{"sum":"${hash('sha256', text).slice(0, sum.length)}",${text.slice(1)}` : text;
    return Buffer.from(`${lines.join('\n')}\n`);
  },
  async parse(input, file) {
    writeFileSync(file, input);
    // An undo prints the records again.
    JSON.stringify(await Journal.read(file));
  },
  isOwnError,
};
