export * from '../rabbitmq.js';
