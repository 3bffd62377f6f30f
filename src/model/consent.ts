/** One harm to one object, which the user has accepted with --delete-emptydir-data, --force or --ignore. */
export interface Consent {
  /** What an eviction destroys, such as `empty-dir`, or the ID of the check whose blocker is accepted. */
  kind: string;
  /** `Kind/name` or `Kind/namespace/name`. */
  object: string;
  /** Which part of the object, such as a volume. */
  detail?: string;
  /** Of a pod without a controller: a new pod with the same name is other work. A dump may have no UIDs. */
  uid?: string;
}

/** What a run adds to its settings once the user has agreed to a plan. The flags then cover only these objects. */
export interface Agreed {
  consent?: readonly Consent[];
}

const consentKey = ({ kind, object, detail }: Consent): string => [kind, object, detail].join(' ');

export const uniqueConsent = (all: readonly Consent[]): Consent[] => [
  ...new Map(all.map((each) => [consentKey(each), each])).values(),
];

const indexes = new WeakMap<readonly Consent[], Map<string, Consent>>();

/** The consent to the same harm, for an object of the same name. */
export function consentByName(given: readonly Consent[], needed: Consent): Consent | undefined {
  const index = indexes.get(given) ?? new Map(given.map((each) => [consentKey(each), each]));
  indexes.set(given, index);
  return index.get(consentKey(needed));
}

export function hasConsent(given: readonly Consent[], needed: Consent): boolean {
  const found = consentByName(given, needed);
  return found !== undefined && (!found.uid || !needed.uid || found.uid === needed.uid);
}

/** A CronJob gives each of its Jobs a new name, which ends with the time. Consent to one covers the next. */
export const lastingName = (ref: string): string => ref.replace(/^(Job\/.+-)\d{8}$/, '$1*');

const HARMS: Record<string, string> = {
  'empty-dir': 'loses its emptyDir data',
  'no-controller': 'is deleted, and nothing creates it again',
  'deleted-daemonset': 'is deleted, since its DaemonSet is gone',
  'drain-blockers': 'is down until its node is back, since its volume is on that node',
};

/** Completes a sentence that begins with the object. */
export const harmOf = (kind: string): string => HARMS[kind] ?? `has a blocker of ${kind}, which is ignored`;

export const describeConsent = ({ kind, object, detail }: Consent): string =>
  `${object} ${harmOf(kind)}${detail ? ` (${detail})` : ''}`;
