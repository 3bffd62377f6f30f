import { join } from 'node:path';
import { cached } from '../layout.ts';
import { $, together } from '../shell.ts';
import { DEBIAN_STAGES } from './downloads.ts';
import { keys } from './keys.ts';
import { publishDebs, publishRpms, type Package } from './repository.ts';
import { CONTAINERD_VERSION, CRICTL_VERSION, containerd2, crictl } from './runtime.ts';
import { codeOf, fingerprint, type Stage } from './stage.ts';

const CONFIG = 'etc/containerd/config.toml';
const UNIT = 'lib/systemd/system/containerd.service';
const PROGRAMS = ['containerd', 'containerd-shim-runc-v2', 'ctr'];

const RESTART = `systemctl enable containerd
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl restart containerd || true
fi`;

/** The settings of upstream's unit for 2.x. Unlike that for 1.x, it has no LimitNOFILE. */
const UNIT_2 = `[Unit]
After=network.target dbus.service
[Service]
ExecStartPre=-/sbin/modprobe overlay
ExecStart=/usr/bin/containerd
Type=notify
Delegate=yes
KillMode=process
Restart=always
RestartSec=5
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity
OOMScoreAdjust=-999
[Install]
WantedBy=multi-user.target
`;

function containerd(version: string, folder: string): Package {
  const files = Object.fromEntries(PROGRAMS.map((name) => [`usr/bin/${name}`, join(folder, name)]));
  return { name: 'containerd', version, files, afterInstall: RESTART };
}

/** Debian's own, packed again. */
async function oldContainerd(): Promise<Package> {
  const version = await $`chroot ${cached('rootfs')} dpkg-query --show --showformat '\${Version}' containerd`.text();
  const item = containerd(version, cached('rootfs/usr/bin'));
  return { ...item, files: { ...item.files, [CONFIG]: cached('rootfs', CONFIG), [UNIT]: cached('rootfs', UNIT) } };
}

const RUNTIME_UPDATES: Package[] = [
  {
    ...containerd(`${CONTAINERD_VERSION}-1`, cached(containerd2.name)),
    // As in Docker's packages, so a node that takes this file in place of its own stops serving the kubelet.
    texts: { [CONFIG]: 'disabled_plugins = ["cri"]\n', [UNIT]: UNIT_2 },
  },
  { name: 'cri-tools', version: `${CRICTL_VERSION}-1`, files: { 'usr/bin/crictl': cached(crictl.name, 'crictl') } },
];

const notes = (edition: number): Package => ({
  name: 'lab-notes',
  version: `${edition}.0-1`,
  texts: { 'usr/share/lab-notes': `${edition}\n` },
});

const kernel = (name: string, edition: number): Package => ({
  name,
  version: `6.1.${edition}-1`,
  texts: { [`boot/vmlinuz-6.1.${edition}-lab`]: 'A stand-in: every host runs on the kernel of the machine.\n' },
});

/** As on Debian, a new kernel is a new package, which a plain `apt-get upgrade` would not bring. */
function debs(edition: number): Package[] {
  const name = `linux-image-6.1.${edition}-lab`;
  const afterInstall = `touch /run/reboot-required\necho ${name} >>/run/reboot-required.pkgs`;
  const image = { ...kernel(name, edition), afterInstall };
  return [notes(edition), image, { name: 'linux-image-amd64', version: image.version, fields: [`Depends: ${name}`] }];
}

/** No file asks for a reboot here: `dnf needs-restarting` does. A script needs a shell that rpm knows of. */
const rpms = (edition: number): Package[] => [
  { ...notes(edition), fields: ['Provides: /bin/sh'] },
  kernel('kernel', edition),
];

/** A distribution's two repositories, each for apt and dnf: `base`, which a node starts with, and `updates`. */
export const distribution: Stage = {
  name: 'distribution',
  recipe: [codeOf('distribution.ts', 'repository.ts'), [keys, containerd2, crictl, ...DEBIAN_STAGES].map(fingerprint)],
  async make(folder) {
    const old = await oldContainerd();
    await together([
      publishDebs(join(folder, 'base/deb'), [old, ...debs(1)]),
      publishRpms(join(folder, 'base/rpm'), [old, ...rpms(1)]),
      publishDebs(join(folder, 'updates/deb'), [...RUNTIME_UPDATES, ...debs(2)]),
      publishRpms(join(folder, 'updates/rpm'), [...RUNTIME_UPDATES, ...rpms(2)]),
    ]);
  },
};
