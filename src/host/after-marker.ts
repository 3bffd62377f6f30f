import { Transform, type TransformCallback } from 'node:stream';

const MOST_KEPT = 64 * 1024;

/** Passes on what follows a marker. What the login printed before it is kept aside, to explain a failure. */
export class AfterMarker extends Transform {
  private readonly marker: string;
  private skipped = Buffer.alloc(0);
  private passing = false;

  /** Emits `skipped` as text comes before the marker, then `marker`. */
  constructor(marker: string) {
    super();
    this.marker = marker;
  }

  /** Returns the skipped text so far. */
  get before(): string {
    return this.skipped.toString();
  }

  /** Whether this text has been skipped since the last time that it was asked for. */
  consume(text: string): boolean {
    const at = this.skipped.indexOf(text);
    if (at >= 0) this.skipped = this.skipped.subarray(at + text.length);
    return at >= 0;
  }

  override _transform(chunk: Buffer, _encoding: BufferEncoding, done: TransformCallback): void {
    if (this.passing) return done(null, chunk);
    const seen = Buffer.concat([this.skipped, chunk]);
    const at = seen.indexOf(this.marker);
    if (at < 0) {
      this.skipped = seen.subarray(-MOST_KEPT);
      this.emit('skipped');
      return done();
    }
    this.passing = true;
    this.emit('marker');
    done(null, seen.subarray(at + this.marker.length));
  }
}
