// @ts-ignore: every supported Node can require() an ES module.
export * from './dist/src/index.js';
