import pLimit from 'p-limit';
import { UsageError } from '../base/errors.ts';
import type { Prompts } from './host.ts';

const MOST_QUESTIONS = 3;

interface Account {
  current?: string;
  refused: Set<string>;
  questions: number;
}

interface PasswordRequest {
  /** One user on one machine. */
  account: string;
  /** Accounts in one group probably share a password, so an answer for one is tried on the others. */
  group: string;
  question: string;
  guess?: string;
  mayAsk?: boolean;
}

/** Passwords of one kind. They live here, in memory, and nowhere else. */
export class Passwords {
  readonly #fromEnvironment?: string;
  readonly #latest = new Map<string, string>();
  readonly #accounts = new Map<string, Account>();
  private readonly inTurn = pLimit(1);
  private readonly prompts?: Prompts;

  constructor(variable: string, prompts: Prompts | undefined) {
    this.prompts = prompts;
    // Secret stores tend to add a line break.
    this.#fromEnvironment = process.env[variable]?.replace(/\r?\n$/, '') || undefined;
    if (/[\r\n]/.test(this.#fromEnvironment ?? '')) {
      throw new UsageError(`${variable} holds more than one line. Set it to the password alone.`);
    }
  }

  /** The next password worth trying. A refused one is never sent again, since that can lock the account. */
  next({ account: name, group, question, guess, mayAsk = true }: PasswordRequest): Promise<string | undefined> {
    const account = this.account(name);
    const untried = (password?: string): boolean => password !== undefined && !account.refused.has(password);
    if (untried(account.current)) return Promise.resolve(account.current);
    return this.inTurn(async () => {
      account.current = [account.current, this.#latest.get(group), this.#fromEnvironment, guess].find(untried);
      while (account.current === undefined && mayAsk && this.prompts && account.questions++ < MOST_QUESTIONS) {
        const answer = await this.prompts.askSecret(account.refused.size ? `That was refused. ${question}` : question);
        if (!untried(answer)) continue;
        account.current = answer;
        this.#latest.set(group, answer);
      }
      return account.current;
    });
  }

  refuse(account: string, password: string): void {
    this.account(account).refused.add(password);
  }

  wasRefused(account: string): boolean {
    return this.account(account).refused.size > 0;
  }

  private account(name: string): Account {
    const account = this.#accounts.get(name) ?? { refused: new Set(), questions: 0 };
    this.#accounts.set(name, account);
    return account;
  }
}
