// API Extractor's report of each library's public API.
import { mkdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';

const FRESH = '.tap/api';
const entryPoint = (name) => resolve(`packages/${name}/dist/src/index.d.ts`);

function configOf(name, compilerOptions) {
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
          compilerOptions,
          files: [entryPoint(name)],
        },
      },
      apiReport: {
        enabled: true,
        reportFileName: name,
        reportFolder: resolve('api'),
        reportTempFolder: resolve(FRESH),
        // The shape of a type that a signature names matters, exported or not.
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

/** Each package's report as of the present build, and whether the one in api/ differs. `write` replaces that. */
export function extractReports(names, compilerOptions, write) {
  mkdirSync('api', { recursive: true });
  const configs = names.map((name) => configOf(name, compilerOptions));
  // One program for all packages is several times faster than one for each.
  const compilerState = CompilerState.create(configs[0], { additionalEntryPoints: names.map(entryPoint) });
  const messageCallback = (message) => {
    message.handled = message.logLevel !== 'error';
  };
  return names.map((name, index) => {
    const { succeeded } = Extractor.invoke(configs[index], {
      compilerState,
      localBuild: write,
      messageCallback,
    });
    return { name, differs: !succeeded, report: readFileSync(`${FRESH}/${name}.api.md`, 'utf8') };
  });
}
