import type { Labels } from '../selectors.ts';

type Matcher = (labels: Labels) => boolean;

const TOKEN = /"[^"]*"|'[^']*'|&&|\|\||[=!]=|[\w./-]+|\S/g;
const LABEL = /^[\w./-]+$/;

const valueOf = (labels: Labels, key: string): string | undefined =>
  labels && Object.hasOwn(labels, key) ? labels[key] : undefined;

/** Recursive descent over Calico's selector language. `!` binds tightest, then `&&`, then `||`. */
class Parser {
  private readonly tokens: string[];

  constructor(text: string) {
    this.tokens = text.match(TOKEN) ?? [];
  }

  selector(): Matcher {
    const matcher = this.tokens.length === 0 ? (): boolean => true : this.anyOf();
    if (this.tokens.length > 0) throw new SyntaxError(`unexpected ${this.tokens[0]}`);
    return matcher;
  }

  /** Consumes these tokens if they come next. */
  private take(...expected: string[]): boolean {
    const found = expected.every((token, index) => this.tokens[index] === token);
    if (found) this.tokens.splice(0, expected.length);
    return found;
  }

  private next(pattern: RegExp): string {
    const token = this.tokens.shift();
    if (token === undefined || !pattern.test(token)) throw new SyntaxError(`unexpected ${token ?? 'end'}`);
    return token;
  }

  private anyOf(): Matcher {
    const parts = [this.allOf()];
    while (this.take('||')) parts.push(this.allOf());
    return (labels) => parts.some((part) => part(labels));
  }

  private allOf(): Matcher {
    const parts = [this.term()];
    while (this.take('&&')) parts.push(this.term());
    return (labels) => parts.every((part) => part(labels));
  }

  private term(): Matcher {
    if (this.take('!')) {
      const inner = this.term();
      return (labels) => !inner(labels);
    }
    // Nodes belong to no namespace, so global() holds for all of them.
    if (this.take('all', '(', ')') || this.take('global', '(', ')')) return () => true;
    if (this.take('(')) return this.closed(this.anyOf());
    const isHas = this.take('has', '(');
    const key = this.next(LABEL);
    if (isHas) return this.closed((labels) => valueOf(labels, key) !== undefined);
    const test = this.comparison();
    return (labels) => test(valueOf(labels, key));
  }

  private closed(matcher: Matcher): Matcher {
    this.next(/^\)$/);
    return matcher;
  }

  private comparison(): (value: string | undefined) => boolean {
    if (this.take('!=')) {
      const text = this.string();
      return (value) => value !== text;
    }
    if (this.take('not', 'in')) {
      const values = this.set();
      return (value) => value === undefined || !values.includes(value);
    }
    if (this.take('in')) {
      const values = this.set();
      return (value) => value !== undefined && values.includes(value);
    }
    if (this.take('==')) return this.against((value, text) => value === text);
    if (this.take('starts', 'with')) return this.against((value, text) => value.startsWith(text));
    if (this.take('ends', 'with')) return this.against((value, text) => value.endsWith(text));
    this.next(/^contains$/);
    return this.against((value, text) => value.includes(text));
  }

  private against(test: (value: string, text: string) => boolean): (value: string | undefined) => boolean {
    const text = this.string();
    return (value) => value !== undefined && test(value, text);
  }

  private string(): string {
    return this.next(/^(["']).*\1$/s).slice(1, -1);
  }

  private set(): string[] {
    this.next(/^\{$/);
    const values: string[] = [];
    while (!this.take('}')) {
      values.push(this.string());
      if (this.tokens[0] !== '}') this.next(/^,$/);
    }
    return values;
  }
}

/** Undefined for text that is not a selector. An empty one matches everything. */
export function parseCalicoSelector(text: string): Matcher | undefined {
  try {
    return new Parser(text).selector();
  } catch {
    return undefined;
  }
}
