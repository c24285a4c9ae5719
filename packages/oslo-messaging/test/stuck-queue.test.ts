import t from 'tap';
import { declareQueue } from '../src/topology.js';

// Only a cluster with a dead node answers so.
await t.test('a queue whose node is down is deleted and declared anew', async (t) => {
  const declareWith = async (code: number) => {
    const calls: string[] = [];
    const channel = {
      on() {},
      close() {},
      deleteQueue: async () => calls.push('delete'),
      async assertQueue() {
        if (calls.push('declare') === 1) throw Object.assign(new Error('refused'), { code });
      },
    };
    await declareQueue({ createChannel: () => channel } as never, { name: 'q' } as never).catch(() =>
      calls.push('fail'),
    );
    return calls;
  };
  t.strictSame(await declareWith(404), ['declare', 'delete', 'declare']);
  t.strictSame(await declareWith(403), ['declare', 'fail']);
});
