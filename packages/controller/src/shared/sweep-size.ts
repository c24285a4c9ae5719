/** What a timed sweep may cost. A missed event is rare, and each cause of one that a server knows of starts a whole sweep. */
export const PORTS_A_SWEEP = 2500;
