// A function as a worker.
import type { Api } from "./api.js";
import { type Attempt, LiveAttempt, SHORT_LOG } from "./attempt.js";
import { EscalateError, FatalError, hasCode, messageOf, RateLimitError, ReplacedError } from "./errors.js";
import { DEFAULT_TTL, Lease, scope } from "./lease.js";
import { type Mesh, PATIENCE } from "./mesh.js";
import { millis, scoped, settles, sleep } from "./time.js";
import { type Data, encode, listed } from "./values.js";

export type Handler = (attempt: Attempt) => Data | void | Promise<Data | void>;

export interface WorkerOptions {
  caps?: string | readonly string[];
  slots?: number;
  ttlMs?: number;
  has?: Record<string, number>;
  variant?: string;
  /** Drains the worker: it takes no more tasks, and returns when its attempts have ended. */
  signal?: AbortSignal;
}

/** With none, the attempt is lost through no fault of its task's, and uses no retry. */
type Report = Omit<Api["FinishRequest"], "fence"> | undefined;

const RESULT_BYTES = 1 << 20;
const LONGEST_TIMER = 2 ** 31 - 1;

const lineOf = (error: unknown): string => messageOf(error).slice(0, 300);

/** A worker's time under one lease. */
class Shift {
  readonly draining = new AbortController();
  private readonly lease: Lease;
  /** They stay until the mesh has heard of their end. */
  private readonly attempts = new Map<number, LiveAttempt>();
  private readonly serving = new Set<Promise<void>>();
  /** Those that are stopped, though the open take may yet bring them. */
  private readonly unwanted = new Set<number>();

  constructor(
    private readonly mesh: Mesh,
    private readonly name: string,
    private readonly options: WorkerOptions,
    private readonly handle: Handler,
  ) {
    this.lease = new Lease(mesh, options.ttlMs ?? DEFAULT_TTL);
    this.lease.onRenewal = (reply) => this.renewed(reply);
    this.lease.signal.addEventListener("abort", () => this.attempts.forEach((attempt) => attempt.end(messageOf(this.lease.signal.reason))));
  }

  private async register(drain: boolean): Promise<void> {
    const { caps, slots, has, variant } = this.options;
    const body = { lease: this.lease.id, name: this.name, caps: listed(caps), slots, has, variant, drain };
    await this.mesh.call("post", "/v1/workers", { body, signal: this.lease.signal });
  }

  /** Returns when no handler runs and the lease is over. */
  async run(parent: string | undefined, endless: boolean): Promise<void> {
    const { signal: lost } = this.lease;
    try {
      await this.lease.open({ owner: this.name, parent }, { signal: this.options.signal, endless });
      await this.register(false);
      await this.keepTaking([lost, this.draining.signal, this.options.signal]);
      if (lost.aborted) this.mesh.logger.warn(`meshd: the worker has lost its lease, and stops its attempts: ${messageOf(lost.reason)}`);
      else await settles(this.register(true).then(() => this.take(0, lost)), 2 * PATIENCE); // the take that was cut short may have taken something
      const idle = new AbortController();
      void this.keepTaking([lost, idle.signal]);
      while (this.serving.size > 0) await Promise.all(this.serving);
      idle.abort();
    } finally {
      await this.lease.close();
    }
  }

  /** Has one take open, however many attempts run. The mesh counts the slots. */
  private async keepTaking(until: (AbortSignal | undefined)[]): Promise<void> {
    while (!until.some((signal) => signal?.aborted)) {
      try {
        await scoped(until, (signal) => this.take(30_000, signal));
      } catch (error) {
        if (hasCode(error, "lost", "denied")) this.lease.end(error.message);
        else if (!until.some((signal) => signal?.aborted)) await sleep(250);
      }
    }
  }

  private async take(waitMs: number, signal: AbortSignal): Promise<void> {
    const holding = [...this.attempts.values()].filter(({ stopped }) => !stopped).map(({ fence }) => fence);
    const reply = await this.mesh.call("post", "/v1/tasks/take", { body: { lease: this.lease.id, holding }, waitMs, signal, headers: { "idempotency-key": "" } });
    for (const given of reply.start) {
      if (this.attempts.has(given.fence) || this.unwanted.has(given.fence) || this.lease.isLost()) continue;
      const attempt = new LiveAttempt(this.mesh, this.lease, given);
      this.attempts.set(given.fence, attempt);
      const served = scope.run({ mesh: this.mesh, lease: given.lease, isOpen: () => true, traceparent: given.traceparent }, () => this.serve(attempt));
      this.serving.add(served);
      void served.then(() => this.serving.delete(served));
    }
    this.unwanted.clear();
    reply.stop.forEach((stop) => this.stop(stop));
  }

  private stop({ fence, reason }: Api["Stop"]): boolean {
    const attempt = this.attempts.get(fence);
    if (attempt) attempt.stopped = true;
    attempt?.end(reason);
    return attempt !== undefined;
  }

  private renewed(reply: Api["RenewReply"]): void {
    for (const { id, fence } of reply.stop?.filter((stop) => !this.stop(stop) && !this.unwanted.has(stop.fence)) ?? []) {
      this.unwanted.add(fence);
      void settles(this.mesh.call("post", "/v1/tasks/{id}/finish", { path: { id }, body: { fence, outcome: "retry" } }), 0); // failing that, it expires
    }
    if (reply.drain) this.draining.abort();
  }

  /** Only when its handler has returned does the mesh hear of an attempt's end, which lets its task and locks pass on. */
  private async serve(attempt: LiveAttempt): Promise<void> {
    const time = attempt.assignment.timeout_ms;
    const alarm = time < LONGEST_TIMER ? setTimeout(() => attempt.end("it ran past its timeout"), time) : undefined; // the mesh stops it too
    const report = await this.outcome(attempt);
    clearTimeout(alarm);
    const log = await attempt.closeLog();
    await this.finish(attempt, report && { ...report, ...log });
    attempt.end("the attempt has ended");
    this.attempts.delete(attempt.fence);
  }

  private async outcome(attempt: LiveAttempt): Promise<Report> {
    try {
      const content = (await this.handle(attempt)) ?? "";
      if (typeof content !== "string" && !(content instanceof Uint8Array)) throw new FatalError("the handler must return a string, bytes or nothing");
      if (Buffer.byteLength(content) > RESULT_BYTES) return { outcome: "fatal", unsure: true, error: "the result is past the limit of 1 MiB; attach it as a file" };
      const [result, encoding] = encode(content);
      return { outcome: "done", result, encoding };
    } catch (cause) {
      const [error, unsure] = [lineOf(cause), attempt.signal.aborted];
      if (cause instanceof RateLimitError) return { outcome: "later", error, unsure, retry_after_ms: millis(cause.retryAfterMs) || undefined };
      if (cause instanceof FatalError || cause instanceof EscalateError) return { outcome: cause instanceof FatalError ? "fatal" : "escalate", error, unsure };
      if (this.lease.isLost()) return undefined;
      if (unsure) return { outcome: "retry", error: lineOf(attempt.signal.reason), unsure };
      const stack = (cause instanceof Error && cause.stack) || error;
      this.mesh.logger.warn(`meshd: attempt ${attempt.number} at ${attempt.id} has failed: ${stack}`);
      attempt.log(stack);
      return { outcome: "retry", error, stderr: stack.slice(0, SHORT_LOG) };
    }
  }

  /** Does not return while the attempt may be live under a lease that is renewed, for the next take would bring it again. */
  private async finish({ id, fence, assignment }: LiveAttempt, report: Report): Promise<void> {
    for (;;) {
      const last = this.lease.signal.aborted; // a mesh that had no leader has kept the lease, and can still use the result
      const terms = last ? { signal: AbortSignal.timeout(report ? PATIENCE : 1000) } : { signal: this.lease.signal, endless: true };
      try {
        if (report) await this.mesh.call("post", "/v1/tasks/{id}/finish", { ...terms, path: { id }, body: { ...report, fence } });
        else await this.mesh.call("delete", "/v1/leases/{id}", { ...terms, path: { id: assignment.lease } });
        return;
      } catch (error) {
        if (!last && this.lease.signal.aborted) continue;
        if (last || hasCode(error, "lost", "not_found")) return;
        if (!report) await sleep(250);
        report = report?.outcome === "done" ? { outcome: "retry", unsure: true, error: `the mesh did not accept the result: ${lineOf(error)}` } : undefined;
      }
    }
  }
}

/** A mesh that is out of reach at the start is an error. Later, a worker that loses its lease starts again. */
export async function work(mesh: Mesh, name: string, parent: string | undefined, options: WorkerOptions, handle: Handler): Promise<void> {
  for (let first = true; !options.signal?.aborted; first = false) {
    const shift = new Shift(mesh, name, options, handle);
    try {
      await shift.run(parent, !first);
    } catch (error) {
      if (options.signal?.aborted) return;
      if (first || error instanceof ReplacedError || hasCode(error, "invalid", "denied") || (parent && hasCode(error, "lost"))) throw error;
      await sleep(1000);
    }
    if (shift.draining.signal.aborted) return;
  }
}
