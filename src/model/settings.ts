export { type Hook, HOOK_POINTS, type HookPoint } from '../settings/hooks.ts';
export { DEFAULT_SETTINGS, type KubeadmOptions, type Settings } from '../settings/index.ts';
export { type Extras, maintainsNodes } from '../settings/with.ts';
