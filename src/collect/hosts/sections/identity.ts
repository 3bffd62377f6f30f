import { script } from '../../../base/script.ts';
import { isComplete, parseBackup } from '../../../cluster/backups.ts';
import { backupDir, BACKUPS_DIR, type StoredBackup } from '../../../model/backup.ts';
import { STAGING_DIR } from '../../../../playbooks/packages.ts';
import { newest, parseVersion } from '../../../cluster/versions.ts';
import { KUBEADM_FILES, NEEDED_PROGRAMS } from '../../../cluster/kubeadm/prerequisites.ts';
import { redactText } from '../../../base/redact.ts';
import { valueOf, valuesOf, type Section } from '../section.ts';

export const identity: Section = {
  name: 'the identity',
  script: script('collect/identity'),
  parse: (output) => ({
    hostname: valueOf(output, 'hostname'),
    fqdn: valueOf(output, 'fqdn'),
    machineId: valueOf(output, 'machine'),
    bootId: valueOf(output, 'boot'),
  }),
};

function usableBackup(line: string): [string, string][] {
  let backup: StoredBackup;
  try {
    backup = parseBackup(line, '');
  } catch {
    // status, apply and rollback each name a backup.json that is damaged.
    return [];
  }
  const { path, manifest, marks } = backup;
  const isUsable = manifest && path === backupDir(manifest.to) && isComplete(backup) && !marks.includes('stopped');
  return isUsable ? [[manifest.to, manifest.from]] : [];
}

export const binaries: Section = {
  name: 'the installed versions',
  script: script('collect/versions', { STAGING: STAGING_DIR, BACKUPS: BACKUPS_DIR }),
  parse: (output) => ({
    binaries: {
      kubeadm: parseVersion(valueOf(output, 'kubeadm')),
      kubelet: parseVersion(valueOf(output, 'kubelet')),
      kubectl: parseVersion(valueOf(output, 'kubectl')),
    },
    kubeletSettings: (['outdated', 'not-loaded'] as const).find((each) => each === valueOf(output, 'settings')),
    configuredBy: newest(valuesOf(output, 'configured-by')),
    backups: Object.fromEntries(
      output
        .split('\n')
        .filter((line) => line.startsWith(BACKUPS_DIR))
        .flatMap(usableBackup),
    ),
  }),
};

/** `paths` are those that kubeadm's configuration names. */
export const prerequisites = (paths: string[] = []): Section => ({
  name: 'the programs and files',
  script: script('collect/prerequisites', {
    PROGRAMS: Object.keys(NEEDED_PROGRAMS),
    FILES: KUBEADM_FILES,
    PATHS: paths.join('\n'),
  }),
  parse(output) {
    const existing = valuesOf(output, 'exists');
    const variables = valuesOf(output, 'proxy');
    // Go looks at the name in capitals first.
    const exceptions = valueOf(output, 'NO_PROXY') ?? valueOf(output, 'no_proxy') ?? '';
    return {
      missingPrograms: valuesOf(output, 'program'),
      missingFiles: valuesOf(output, 'file'),
      hasPath: Object.fromEntries(paths.map((path) => [path, existing.includes(path)])),
      installer: valueOf(output, 'installer'),
      proxy: { variables, exceptions: redactText(exceptions).split(',').filter(Boolean) },
    };
  },
});
