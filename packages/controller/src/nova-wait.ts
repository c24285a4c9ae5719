/** How long Nova waits for a port to be plugged. After that an event is of no use. */
export const NOVA_WAIT_MS = 300_000;
