/**
 * A shape lists the fields that a Snapshot keeps of an object. It gives the object's type, validates it, and drops
 * every other field. A field is optional unless its name ends in `!`, and `[item]` is a list.
 */
import { z } from 'zod';

export const text = z.string();
export const number = z.number();
export const boolean = z.boolean();
export const stringMap = z.record(text, text);
export const intOrString = z.union([number, text]);

/** As the API sends it. The client library turns times into dates, and writes `_default` for `default`. */
export type Json<Value> = Value extends Date
  ? string
  : Value extends (infer Item)[]
    ? Json<Item>[]
    : Value extends object
      ? { [Key in keyof Value as Key extends `_${infer Name}` ? Name : Key]: Json<Value[Key]> }
      : Value;

type ShapeOf<Value> = [Value] extends [(infer Item)[]]
  ? [ShapeOf<Item>]
  : [Value] extends [object]
    ? string extends keyof Value
      ? z.ZodType<Value>
      : { [Key in keyof Value & string as Key | `${Key}!`]?: ShapeOf<NonNullable<Value[Key]>> }
    : z.ZodType<Value>;

/** With `satisfies`, a field that the client library's model lacks, or has with another type, does not compile. */
export type Shape<Model> = ShapeOf<Json<Model>>;

type Fields<Of> = { [Key in keyof Of as Key extends `${infer Name}!` ? Name : never]: Kept<Of[Key]> } & {
  [Key in keyof Of as Exclude<Key, `${string}!`>]?: Kept<Of[Key]>;
};

/** The type of what a shape keeps. */
export type Kept<Of> = Of extends z.ZodType ? z.infer<Of> : Of extends (infer Item)[] ? Kept<Item>[] : Fields<Of>;

export function schemaOf(shape: object): z.ZodType {
  if (shape instanceof z.ZodType) return shape;
  if (Array.isArray(shape)) return z.array(schemaOf(shape[0]));
  const fields = Object.entries(shape).map(([name, field]) =>
    name.endsWith('!') ? [name.slice(0, -1), schemaOf(field)] : [name, schemaOf(field).optional()],
  );
  return z.object(Object.fromEntries(fields));
}
