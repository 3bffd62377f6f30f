/** A time limit for the other machine. It pauses while the user answers a question. */
export class Deadline {
  private readonly seconds: number;
  private readonly onExpiry: () => void;
  private timer?: NodeJS.Timeout;
  private cancelled = false;
  /** What the user is being asked just now. */
  question?: Promise<unknown>;

  constructor(seconds: number, onExpiry: () => void) {
    this.seconds = seconds;
    this.onExpiry = onExpiry;
    this.restart();
  }

  async pausedFor<Answer>(question: Promise<Answer>): Promise<Answer> {
    clearTimeout(this.timer);
    this.question = question;
    try {
      return await question;
    } finally {
      this.question = undefined;
      this.restart();
    }
  }

  cancel(): void {
    this.cancelled = true;
    clearTimeout(this.timer);
  }

  private restart(): void {
    clearTimeout(this.timer);
    if (!this.cancelled) this.timer = setTimeout(this.onExpiry, this.seconds * 1000);
  }
}
