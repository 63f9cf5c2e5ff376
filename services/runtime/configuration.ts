import { resolve } from "node:path";
import type { Variables } from "../../schemas/config.ts";
import { allSettings, variablesOf } from "../../schemas/config-file.ts";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";
import { readOneDocument, readText } from "./documents.ts";

/** The environment over the file that `FLEETLOG_CONFIG` names, with secrets read from their files. */
export async function loadVariables(environment: Variables = process.env): Promise<Variables> {
  const given = Object.fromEntries(Object.entries(environment).filter(([, value]) => value));
  const inFile = given.FLEETLOG_CONFIG ? await readConfigFile(resolve(given.FLEETLOG_CONFIG)) : {};
  const variables = { ...inFile, ...given };
  for (const { variable, key } of allSettings().filter(({ secret }) => secret)) {
    const file = `${variable}_FILE`;
    const source = given[variable] || given[file] ? given : inFile;
    if (!source[file]) continue;
    const [name, fileName] = source === given ? [variable, file] : [key, `${key}File`];
    if (source[variable]) throw notConfigured(`${name} and ${fileName}: give only one`);
    variables[variable] = await readSecret(source[file], fileName);
  }
  return variables;
}

function notConfigured(message: string): FleetlogError {
  return new FleetlogError("NOT_CONFIGURED", message);
}

async function readConfigFile(path: string): Promise<Variables> {
  const document = await readOneDocument(path).catch((error) => {
    // After its first line, a YAML error quotes the file, which may hold a secret.
    throw notConfigured(`FLEETLOG_CONFIG: ${messageOf(error).split("\n")[0]}`);
  });
  return variablesOf(document, path);
}

async function readSecret(path: string, name: string): Promise<string> {
  const text = await readText(path).catch((error) => {
    throw notConfigured(`${name}: ${messageOf(error)}`);
  });
  // An empty one would silently turn off what the secret is for.
  if (text.trim() === "") throw notConfigured(`${name}: ${path} is empty`);
  return text.trim();
}
