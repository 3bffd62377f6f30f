import type { AnyAuthMethod, ParsedKey, Prompt, SigningRequestOptions } from 'ssh2';
import type { Passwords } from '../passwords.ts';
import { oneLine } from '../root-failures.ts';
import type { Prompts } from '../host.ts';
import { findIdentities, type Identity, type Keyring, SingleKeyAgent } from './keyring.ts';
import { describe, isOff, isOn, option, type Target } from './target.ts';

const KEYWORDS: Record<string, string> = {
  publickey: 'pubkeyauthentication',
  'keyboard-interactive': 'kbdinteractiveauthentication',
  password: 'passwordauthentication',
};

export interface Credentials {
  prompts?: Prompts;
  passwords: Passwords;
  keyring: Keyring;
}

/** The login that is in progress. */
export interface Attempt {
  /** Stops its clock while the user is asked. */
  waitFor<Answer>(question: Promise<Answer>): Promise<Answer>;
  fail(error: unknown): void;
  giveUp(): void;
}

/** Yields the ways to log in, one at a time. Being asked for another means that the last did not log us in. */
export class Authenticator {
  /** What the server last said that it takes. */
  offered: string[] = [];
  /** Whether the last method was right, but the server wants another as well. */
  partlyIn = false;
  /** Keys that the server would take, but that stayed locked. */
  readonly lockedKeys: string[] = [];
  #password?: string;
  private readonly target: Target;
  private readonly credentials: Credentials;
  private readonly attempt: Attempt;

  constructor(target: Target, credentials: Credentials, attempt: Attempt) {
    this.target = target;
    this.credentials = credentials;
    this.attempt = attempt;
  }

  get password(): string | undefined {
    return this.#password;
  }

  get passwordRefused(): boolean {
    return this.credentials.passwords.wasRefused(this.account);
  }

  async *methods(): AsyncGenerator<AnyAuthMethod, void> {
    yield { type: 'none', username: this.target.user };
    const preferred = option(this.target, 'preferredauthentications')?.split(',') ?? Object.keys(KEYWORDS);
    const untried = new Set(preferred.filter((method) => KEYWORDS[method] && !isOff(this.target, KEYWORDS[method])));
    for (;;) {
      // A server that wants two methods offers the second only after the first.
      const method = [...untried].find((candidate) => this.offered.includes(candidate));
      if (!method) return;
      untried.delete(method);
      if (method === 'publickey') yield* this.keys();
      else if (method === 'password') yield* this.passwords();
      else yield* this.challenges();
    }
  }

  private get account(): string {
    return `${this.target.user} on ${describe(this.target)}`;
  }

  private async *keys(): AsyncGenerator<AnyAuthMethod> {
    const username = this.target.user;
    for (const identity of await findIdentities(this.target)) {
      const publicKey = identity.publicKey ?? (await this.unlock(identity));
      if (!publicKey) continue;
      let signed = false;
      const agent = new SingleKeyAgent(publicKey, async (data, options) => {
        const signature = await this.sign({ ...identity, publicKey }, data, options);
        signed = true;
        return signature;
      });
      yield { type: 'agent', username, agent };
      // After an agent's key, ssh2 does not pass on what else the server wants. This asks again.
      if (signed) yield { type: 'none', username };
      if (!this.offered.includes('publickey')) return;
    }
  }

  private async unlock({ file }: Identity): Promise<ParsedKey | undefined> {
    if (!file) return undefined;
    const mayUnlock = file.state === 'ready' || !isOn(this.target, 'batchmode');
    const key = mayUnlock ? await this.attempt.waitFor(this.credentials.keyring.privateKey(file)) : undefined;
    if (!key) this.lockedKeys.push(file.path);
    return key;
  }

  private async sign(
    identity: Identity & { publicKey: ParsedKey },
    data: Buffer,
    options: SigningRequestOptions,
  ): Promise<Buffer> {
    const { agent, publicKey } = identity;
    if (agent) {
      // The agent may ask the user to confirm.
      const signature = new Promise<Buffer | undefined>((resolve) =>
        agent.sign(publicKey, data, options, (_error, signed) => resolve(signed)),
      );
      return (await this.attempt.waitFor(signature)) ?? Promise.reject(new Error('The agent would not sign.'));
    }
    const key = await this.unlock(identity).catch((error: unknown) => this.attempt.fail(error));
    if (!key) throw new Error('The key stayed locked.');
    return key.sign(data, options.hash);
  }

  private async nextPassword(): Promise<string | undefined> {
    const { account, target } = this;
    // What was typed for a jump host is not sent to the nodes, nor the other way round.
    const group = target.isJumpHost ? account : target.user;
    const request = { account, group, question: `SSH password for ${account}:`, mayAsk: !isOn(target, 'batchmode') };
    this.#password = await this.attempt.waitFor(this.credentials.passwords.next(request));
    return this.#password;
  }

  private refusePassword(): void {
    if (this.#password !== undefined) this.credentials.passwords.refuse(this.account, this.#password);
    this.#password = undefined;
  }

  private async *passwords(): AsyncGenerator<AnyAuthMethod> {
    for (let password = await this.nextPassword(); password !== undefined; password = await this.nextPassword()) {
      yield { type: 'password', username: this.target.user, password };
      if (this.partlyIn) return;
      this.refusePassword();
    }
  }

  private async *challenges(): AsyncGenerator<AnyAuthMethod> {
    for (let round = 0; round < 4; round++) {
      const asked: Prompt[] = [];
      yield {
        type: 'keyboard-interactive',
        username: this.target.user,
        prompt: (_name, _instructions, _language, questions, finish) => {
          asked.push(...questions);
          this.answer(questions).then(
            (answers) => (answers ? finish(answers) : this.attempt.giveUp()),
            (error: unknown) => this.attempt.fail(error),
          );
        },
      };
      if (this.partlyIn || asked.length === 0) return;
      // With a one-time code among the answers, the password may well have been right.
      if (asked.every(wantsPassword)) this.refusePassword();
    }
  }

  private async answer(questions: Prompt[]): Promise<string[] | undefined> {
    const prompts = isOn(this.target, 'batchmode') ? undefined : this.credentials.prompts;
    const answers: string[] = [];
    for (const question of questions) {
      const answer = wantsPassword(question)
        ? await this.nextPassword()
        : prompts && (await this.attempt.waitFor(prompts.askSecret(`(${this.account}) ${oneLine(question.prompt)}`)));
      if (answer === undefined) return undefined;
      answers.push(answer);
    }
    return answers;
  }
}

/** Only the account's own password is remembered: not a one-time code, nor a new password. */
function wantsPassword({ prompt }: Prompt): boolean {
  return /password/i.test(prompt) && !/one-time|otp|token|\bnew\b/i.test(prompt);
}
