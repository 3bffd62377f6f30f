export interface Tolerance {
  /** Matches a command line, in which `rm#2` is the second call of rm. */
  fails: RegExp;
  why: string;
  /** The files that may then differ from those of a clean run. */
  but?: RegExp;
}

const REFRESH = {
  fails: /^apt-get.* update/,
  why: 'Another entry in the file may be at fault. If ours is, the download fails.',
};
const VERSION_UNREAD = {
  fails: /^(dpkg-query#|rpm#\d+ -q|kube\w+#\d+ (--)?version|sed#\d+ -En)/,
  why: 'A program whose version cannot be read is installed afresh.',
};
const TIDYING = {
  fails: /^(sync#2 \S+backups$|ls#1 -t|rm#[2-9] -rf \S+(kept-packages \S+|partial)$)/,
  why: 'The backup is sealed by then, and only tidying is left.',
  but: /\/(kept-packages|\.copies-v1)\//,
};
const COPIES_UNCHECKED = {
  fails: /^(cksum|cmp)#/,
  why: 'Copies that cannot be checked are made again.',
  but: /\/SHA256SUMS$/,
};
const NEXT_TOOL = {
  fails: /^(ss#2|etcd[uc]tl#\d+ (version|snapshot restore --help)|sed#\d+ -En 1s\/\.\*|cp#\d+ --remove-destination)/,
  why: "A tool that cannot be tried is passed over for the next, and the restore's outcome is read back.",
  but: /\/etcdutl$/,
};

const HELPER_UNREAD = {
  fails: /^systemctl#\d+ is-active/,
  why: 'The restart helper cleans up by itself, and a rollback ends every API server anyway.',
};

/** The failures that a script goes on after, or that come once its work is done. Any other must leave it undone. */
export const TOLERATED: Record<string, Tolerance[]> = {
  'maintenance/download-containerd': [REFRESH],
  'maintenance/install-containerd': [
    { fails: /^dpkg#1 /, why: 'If packages are still half-way, apt says so.' },
    { fails: /^ctr#1 /, why: 'A daemon that is still starting is asked again.' },
  ],
  'packages/apt-download': [REFRESH],
  'packages/apt-install': [
    REFRESH,
    VERSION_UNREAD,
    { fails: /^dpkg#1 .*--configure/, why: 'It only clears up after a killed install. If that was needed, apt fails.' },
  ],
  'packages/rpm-download': [VERSION_UNREAD],
  'packages/rpm-install': [VERSION_UNREAD],
  'packages/binary-install': [VERSION_UNREAD],

  'backup/apt-packages': [REFRESH],
  'backup/rebuild': [TIDYING],
  'backup/copies': [
    { fails: /^ctr#.* images (ls|export)/, why: 'The backup tries the images again.', but: /\/\.copies-v1\// },
  ],
  'backup/worker': [TIDYING, COPIES_UNCHECKED],
  'backup/control-plane': [
    TIDYING,
    COPIES_UNCHECKED,
    NEXT_TOOL,
    {
      fails: /^ctr#.* images (ls|export)/,
      why: 'A backup without images is still worth having, and it warns.',
      but: /\/(images\.tar|SHA256SUMS)$/,
    },
  ],

  'upgrade/pull-images': [{ fails: /^crictl#\d+ inspecti/, why: 'An image that cannot be looked up is pulled.' }],
  'upgrade/kubeadm': [
    { fails: /^(sed#\d+ -En|stat#)/, why: 'The manifests are read only to explain a failure.' },
    HELPER_UNREAD,
  ],
  'upgrade/restart-kubelet': [HELPER_UNREAD],
  'rollback/stop': [HELPER_UNREAD],

  'fix/edit-manifest': [{ fails: /^pgrep#/, why: 'The wait for the new process looks again.' }],
  'fix/restart-components': [{ fails: /^(pgrep#2|ss#)/, why: 'The wait for the new process looks again.' }],

  'rollback/unpack-snapshot': [{ ...NEXT_TOOL, but: undefined }],
  'rollback/start': [
    {
      fails: /^(kubeadm|awk)#/,
      why: 'Certificates that cannot be checked give way to those that the restore replaced.',
    },
  ],
  'rollback/kubelet': [{ fails: /^cmp#/, why: 'A program that cannot be compared is replaced.' }],
  'rollback/swap-data': [
    {
      fails: /^mv#\d+ \S+etcd-member-\d+ \S+replaced/,
      why: 'The replaced data then stays beside the new, and it warns.',
      but: /etcd-member-/,
    },
  ],
};
