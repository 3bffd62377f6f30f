import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { isRecord } from '../base/collections.ts';
import { UsageError } from '../base/errors.ts';
import { tooNew } from '../base/format.ts';
import { didYouMean } from '../base/suggest.ts';
import { checkIgnoredBy } from '../cluster/ignore.ts';
import type { Config } from '../settings/index.ts';
import { displayName, readTextFile } from '../system/decode.ts';
import { readDocument } from './document.ts';
import { defaultWording, type Problem, problemsOf } from './problems.ts';
import { configSchema, FORMAT_VERSION } from './schema.ts';

const MAX_PROBLEMS = 10;

function refuseOtherFiles(data: unknown, name: string): void {
  if (!isRecord(data)) {
    throw new UsageError(`${name} is not a config for upgrade: it should hold "key: value" lines, such as "to: 1.33".`);
  }
  if ('apiVersion' in data) {
    throw new UsageError(
      `${name} is a Kubernetes or kubeadm file, not a config for upgrade. Name another with --config.`,
    );
  }
  const newer = 'version' in data && Number.isInteger(data.version) && tooNew(name, data.version, FORMAT_VERSION);
  if (newer) throw new UsageError(newer);
}

function unknownChecks(ignored: string[], checks: readonly string[]): Problem[] {
  return ignored
    .filter((id) => !checks.includes(checkIgnoredBy(id)))
    .map((id) => ({
      path: ['ignore', id],
      text: `there is no check ${JSON.stringify(checkIgnoredBy(id))}; "upgrade explain" lists them.${didYouMean(checkIgnoredBy(id), checks)}`,
    }));
}

/** Given the IDs of the `checks`, it reports a mistyped one with its line too. */
export async function loadConfig(path: string, checks?: readonly string[]): Promise<Config> {
  const name = displayName(path);
  const { data, lineOf } = readDocument(await readTextFile(path), name);
  refuseOtherFiles(data, name);
  const folder = dirname(resolve(path));
  const schema = configSchema({ folder, resolve: (each) => resolve(folder, each.replace(/^~(?=\/|$)/, homedir())) });
  const { data: config, error } = schema.safeParse(data, { error: defaultWording, reportInput: true });
  const problems = [
    ...problemsOf(error?.issues.slice(0, MAX_PROBLEMS) ?? []),
    ...(checks ? unknownChecks(Object.keys(config?.settings.ignore ?? {}), checks) : []),
  ];
  if (config && problems.length === 0) return config;
  const located = problems.map(({ path: at, text }) => ({ line: lineOf(at), text })).sort((a, b) => a.line - b.line);
  throw new UsageError(located.map(({ line, text }) => `${name}:${line}: ${text}`).join('\n'));
}
