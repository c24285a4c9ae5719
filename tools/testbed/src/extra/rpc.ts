export * from '../rabbitmq.js';
export * from '../sriov-agent.js';
