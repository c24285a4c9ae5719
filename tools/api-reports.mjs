// Compares each package's public API with its reviewed report in api/. With --write, updates the reports.
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';

const write = process.argv.includes('--write');
const packages = readdirSync('packages');
const entryPoint = (name) => resolve(`packages/${name}/dist/src/index.d.ts`);
const { compilerOptions } = JSON.parse(readFileSync('tsconfig.base.json', 'utf8'));
const { target, lib, module, types, strict, skipLibCheck } = compilerOptions;

function configOf(name) {
  const projectFolder = resolve(`packages/${name}`);
  return ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: `${projectFolder}/package.json`,
    configObject: {
      projectFolder,
      mainEntryPointFilePath: entryPoint(name),
      newlineKind: 'lf',
      compiler: {
        overrideTsconfig: {
          compilerOptions: { target, lib, module, types, strict, skipLibCheck },
          files: [entryPoint(name)],
        },
      },
      apiReport: {
        enabled: true,
        reportFileName: name,
        reportFolder: resolve('api'),
        reportTempFolder: resolve('.tap/api'),
        // A type that a signature names is part of the promise, exported or not.
        includeForgottenExports: true,
      },
      tsdocMetadata: { enabled: false },
      messages: {
        compilerMessageReporting: { default: { logLevel: 'error' } },
        extractorMessageReporting: { default: { logLevel: 'none', addToApiReportFile: false } },
      },
    },
  });
}

mkdirSync('api', { recursive: true });
const configs = packages.map(configOf);
// One program for all packages is several times faster than one for each.
const compilerState = CompilerState.create(configs[0], { additionalEntryPoints: packages.map(entryPoint) });
const failed = packages.filter((_name, index) => {
  const messageCallback = (message) => {
    message.handled = !['warning', 'error'].includes(message.logLevel);
  };
  const options = { compilerState, localBuild: write, printApiReportDiff: !write, messageCallback };
  return !Extractor.invoke(configs[index], options).succeeded;
});

if (failed.length > 0) {
  console.error(`The public API differs from its report: ${failed.join(', ')}.`);
  console.error('Released exports may only grow. If that holds, run: npm run api -- --write');
  process.exitCode = 1;
}
