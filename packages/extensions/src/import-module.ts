/** A command's bundle has its own version of this file, which first lends its libraries to the module. */
export async function importModule(specifier: string): Promise<Record<string, unknown>> {
  return (await import(specifier)) as Record<string, unknown>;
}
