/** The settings in a saved plan and in a run record. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { REDACTED } from '../base/redact.ts';
import {
  collect,
  labelOf,
  type NamedRow,
  ROWS,
  rowsIn,
  type Settings,
  settingsWith,
  showValue,
  valueIn,
  withoutSecret,
} from './index.ts';
import type { SETTINGS } from './table.ts';

type NamesOf<Marked> = { [Name in keyof typeof SETTINGS]: (typeof SETTINGS)[Name] extends Marked ? Name : never };
export type SavedSettings = Pick<Settings, NamesOf<{ saved: 'value' }>[keyof typeof SETTINGS] | 'kubeadm'>;

/** The settings as `plan --save` keeps them, without secrets. */
export const savedSettings = (settings: Partial<Settings>): SavedSettings =>
  settingsWith((row) => (row.saved === 'value' ? withoutSecret(row, valueIn(settings, row)) : undefined));

/** A reviewer also sees where the manifests come from. An approval covers their content, and not their source. */
const SHOWN_ROWS = ROWS.filter((row) => row.saved === 'value' || row.secret);

export const shownSettings = (settings: Settings): SavedSettings =>
  settingsWith((row) => {
    const value = SHOWN_ROWS.includes(row) ? withoutSecret(row, valueIn(settings, row)) : undefined;
    // Any part of a mirror's path may be a token, and no later run needs it.
    return !row.saved && typeof value === 'string' ? value.replace(/^(\w+:\/\/[^/?]*)\/.+/s, `$1/${REDACTED}`) : value;
  });

const savedShape = (group: NamedRow['group']): z.ZodRawShape =>
  collect(rowsIn(group), (row) => (row.saved === 'value' ? row.type.stored.optional() : undefined)) as z.ZodRawShape;

/** Strict, since a setting of a later release must not be dropped in silence. */
export const savedSettingsSchema = (): z.ZodType<SavedSettings> =>
  z
    .strictObject({ ...savedShape('settings'), kubeadm: z.strictObject(savedShape('kubeadm')) })
    .transform((stored) =>
      settingsWith((row) => (row.saved === 'value' ? (valueIn(stored, row) ?? row.default) : undefined)),
    );

/** As one would type it: `--soak 10m`, `--surge`, `--no-drain`. Undefined for a setting that is as by default. */
export function typedForm(row: NamedRow, value: unknown): string | undefined {
  if (value === undefined || isDeepStrictEqual(value, row.default)) return undefined;
  const label = labelOf(row);
  if (typeof value !== 'boolean' || row.flag?.includes(' ')) return `${label} ${showValue(row, value)}`;
  if (value !== label.startsWith('--no-')) return label;
  return row.helpWhenOff && row.key ? `${row.key}: ${value}` : undefined;
}

const SAVED_ROWS = ROWS.filter((row) => row.saved === 'value');

/** Each setting that is not as by default, with its help. */
export const describeSettings = (settings: SavedSettings): { typed: string; help: string }[] =>
  SHOWN_ROWS.flatMap((row) => {
    const value = valueIn(settings, row);
    const typed = typedForm(row, value);
    return typed ? { typed, help: (value === false && row.helpWhenOff) || row.help } : [];
  });

interface SettingChange {
  row: NamedRow;
  now: unknown;
  approved: unknown;
  /** The approval covers it. */
  isSafer: boolean;
}

/** A login may change, since it is no part of what was reviewed. */
export function changedSettings(approvedSettings: SavedSettings, settings: SavedSettings): SettingChange[] {
  return SAVED_ROWS.flatMap((row) => {
    const [approved, now] = [approvedSettings, settings].map((each) => withoutSecret(row, valueIn(each, row)));
    if (typedForm(row, now) === typedForm(row, approved) || isDeepStrictEqual(now, approved)) return [];
    return { row, now, approved, isSafer: row.safer?.(now, approved) ?? false };
  });
}

/** The settings that shape an upgrade's result, by the names of their rows. */
export type RecordedSettings = Record<string, unknown>;
export const RECORDED_ROWS = ['value', 'names'].flatMap((kind) => ROWS.filter((row) => row.recorded === kind));

export const recordedSettingsSchema = (): z.ZodType<RecordedSettings> =>
  z.object(
    collect(RECORDED_ROWS, (row) =>
      (row.recorded === 'names' ? z.array(z.string()) : row.type.stored).optional(),
    ) as z.ZodRawShape,
  );

/** A record of an earlier release may hold a password. */
export const withoutSecrets = (recorded: RecordedSettings): RecordedSettings =>
  collect(RECORDED_ROWS, (row) => withoutSecret(row, recorded[row.name]));
