import type { AddonName } from '../settings/with.ts';
import { calico } from './calico/index.ts';
import type { Addon } from './contract.ts';
import { flannel } from './flannel/index.ts';

/** Each name in src/settings/with.ts needs its folder here. They move in this order. */
export const ADDON_BY_NAME: Record<AddonName, Addon> = { calico, flannel };

export const ADDONS = Object.values(ADDON_BY_NAME);
