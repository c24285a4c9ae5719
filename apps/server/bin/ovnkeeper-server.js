#!/usr/bin/env node
// Before anything loads: unheard, the first opens Node's debugger and the second ends the process.
process.on('SIGUSR1', () => {}).on('SIGUSR2', () => {});
await import('../dist/bundle/main.js');
