import type { Dice } from '@ovnkeeper/interop';
import type { CuttingProxy, Process } from '@ovnkeeper/testbed';
import { setTimeout as delay } from 'node:timers/promises';
import type { Agent } from './rig/agent.js';
import type { SoakCloud } from './rig/cloud.js';
import type { Daemon } from './rig/daemon.js';
import type { Fleet, Server } from './rig/fleet.js';

export interface Fault {
  name: string;
  /** Breaks something, and later puts back what an operator would. May return the victim's name. */
  run(dice: Dice): Promise<unknown>;
}

const briefly = (dice: Dice): Promise<void> => delay(dice.between(1000, 8000));
/** On either side of the 15 s after which a silent server loses its share. */
const forLong = (dice: Dice): Promise<void> => delay(dice.between(5000, 25_000));

async function pause(victim: Process | undefined, dice: Dice): Promise<void> {
  victim?.signal('SIGSTOP');
  await forLong(dice);
  victim?.signal('SIGCONT');
}

async function restart(daemon: Daemon, signal: 'SIGKILL' | 'SIGTERM', dice: Dice): Promise<void> {
  await daemon.stop(signal);
  await briefly(dice);
  daemon.start();
}

async function freeze(links: readonly CuttingProxy[], dice: Dice): Promise<void> {
  for (const link of links) link.freeze();
  await forLong(dice);
  for (const link of links) link.thaw();
}

async function refuse(links: readonly CuttingProxy[], during: () => Promise<unknown>): Promise<void> {
  for (const link of links) {
    link.refusing = true;
    link.cut();
  }
  await during();
  for (const link of links) link.refusing = false;
}

/** Loses replies and parts of messages, so that the outcome of writes is unknown. */
async function cutRepeatedly(links: readonly CuttingProxy[], dice: Dice): Promise<void> {
  for (let cuts = 0; cuts < 5; cuts++) {
    for (const link of links) link.cutAfter(dice.pick([0, dice.between(1, 3000)]), 'toClient');
    await delay(2000);
  }
}

/** What befalls the servers and the agent. The survivor and the agent are never ended. */
export function productFaults(fleet: Fleet, agent: Agent): Fault[] {
  const { servers } = fleet;
  const mortals = servers.filter((server) => server !== fleet.survivor);
  const linksOf = ({ links }: Server): CuttingProxy[] => Object.values(links).flat();
  const novaLinks = servers.flatMap(({ links }) => links.nova);
  const onOneOf = (
    candidates: readonly Server[],
    name: string,
    run: (server: Server, dice: Dice) => Promise<unknown>,
  ): Fault => ({
    name,
    async run(dice) {
      const server = dice.pick(candidates);
      await run(server, dice);
      return server.daemon.name;
    },
  });

  return [
    onOneOf(mortals, 'kill a server', ({ daemon }, dice) => restart(daemon, 'SIGKILL', dice)),
    onOneOf(mortals, 'stop a server', ({ daemon }, dice) => restart(daemon, 'SIGTERM', dice)),
    onOneOf(mortals, 'kill a server that owes Nova events', ({ daemon }, dice) =>
      refuse(novaLinks, () => forLong(dice).then(() => restart(daemon, 'SIGKILL', dice))),
    ),
    onOneOf(servers, 'pause a server', ({ daemon }, dice) => pause(daemon.process, dice)),
    onOneOf(servers, "freeze all of a server's links", (server, dice) => freeze(linksOf(server), dice)),
    onOneOf(servers, 'cut a server off from one peer', ({ links }, dice) =>
      refuse(dice.pick(Object.values(links)), () => forLong(dice)),
    ),
    onOneOf(servers, "freeze a server's link to one peer", ({ links }, dice) =>
      freeze(dice.pick(Object.values(links)), dice),
    ),
    {
      name: 'pause the holder of the maintenance lock',
      async run(dice) {
        const [{ daemon } = fleet.survivor] = await fleet.lockHolders();
        await pause(daemon.process, dice);
        return daemon.name;
      },
    },
    {
      name: 'cut every link in mid-message',
      run: (dice) => cutRepeatedly([...servers.flatMap(linksOf), agent.link], dice),
    },
    { name: 'pause the agent', run: (dice) => pause(agent.daemon.process, dice) },
    { name: "freeze the agent's link", run: (dice) => freeze([agent.link], dice) },
    { name: 'kill a haproxy', run: async (dice) => agent.killProxy(dice) },
  ];
}

export function infrastructureFaults(cloud: SoakCloud): Fault[] {
  const { cluster, sql, southbound } = cloud;
  const killMembers = async (followers: number, dice: Dice): Promise<void> => {
    const victims = [await cluster.leader(), ...(await cluster.followers()).slice(0, followers)];
    for (const member of victims) await member.process?.stop('SIGKILL');
    await briefly(dice);
    for (const member of victims) member.resume();
    for (const member of victims) await member.whenConnected();
  };
  const crash = async (
    server: { process: Process | undefined; resume(): unknown },
    dice: Dice,
  ): Promise<void> => {
    await server.process?.stop('SIGKILL');
    await briefly(dice);
    await server.resume();
  };

  return [
    { name: 'move the NB leader', run: () => cluster.transferLeadership() },
    { name: 'kill the NB leader', run: (dice) => killMembers(0, dice) },
    { name: 'kill two NB members', run: (dice) => killMembers(1, dice) },
    { name: 'pause the NB leader', run: async (dice) => pause((await cluster.leader()).process, dice) },
    { name: 'kill SB', run: (dice) => crash(southbound, dice) },
    { name: 'kill northd', run: (dice) => crash(cloud.northd, dice) },
    { name: 'kill MariaDB', run: (dice) => crash(sql, dice) },
    { name: 'pause MariaDB', run: (dice) => pause(sql.process, dice) },
  ];
}
