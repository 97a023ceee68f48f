// Calls that find a node, keep to one mesh, and take effect once.
import { randomUUID } from "node:crypto";

import type { Api, Input, Method, Path, Reply } from "./api.js";
import { type Credentials, findToken } from "./credentials.js";
import { hasCode, MeshError, ReplacedError, UnreachableError } from "./errors.js";
import { recall, remember, RollCall } from "./nodes.js";
import { now, scoped, settles, sleep } from "./time.js";
import { type Answer, type Request, type Terms, waitLeft, Wire } from "./wire.js";

/** How long a call looks for a node with a quorum. */
export const PATIENCE = 10_000;
/** How long one node may take before the next is tried. */
const NODE_TIME = 3000;
const STARTUP_GRACE = 1500;
const SLOW_MESH = 60_000;

export type Logger = Pick<Console, "warn">;

const greeting = (): Request => ({ method: "get", url: "/v1/members", began: now() });

function refusal(answer: Answer): MeshError {
  try {
    const problem = JSON.parse(answer.body) as Api["Problem"];
    if (problem.code) return new MeshError(problem.code, problem.detail, problem);
  } catch {
    // it is some other program's page
  }
  return new UnreachableError("what listens there is not a node of this mesh");
}

export class Mesh {
  address: string;
  private addresses: string[];
  /** The given addresses that are known to be of this mesh. */
  private vouched: string[];
  private id = "";
  private found = "";
  private complained = -Infinity;
  private readonly headers: Record<string, string> = { "meshd-patience-ms": "2250", "meshd-lease-key": randomUUID() };
  private readonly strangers = new Set<string>();
  private readonly wires = new Map<string, Wire>();

  constructor(
    private readonly given: string[],
    private readonly credentials: Credentials,
    readonly logger: Logger,
  ) {
    [this.address, this.addresses, this.vouched] = [given[0], given, given.length === 1 ? given : []];
  }

  get token(): string {
    return (this.found ||= findToken(this.credentials));
  }

  private wire(address: string): Wire {
    const wire = this.wires.get(address) ?? new Wire(address, () => this.token);
    this.wires.set(address, wire);
    return wire;
  }

  moveOn(failed: string): void {
    if (this.address === failed) this.address = this.addresses[(this.addresses.indexOf(failed) + 1) % this.addresses.length];
  }

  private async exchange(address: string, request: Request, signal: AbortSignal): Promise<Answer> {
    const token = this.token;
    const answer = await this.wire(address).exchange(request, { ...this.headers, authorization: `Bearer ${token}` }, signal);
    const rotated = answer.status === 401 && answer.mesh !== "" && (this.found = findToken(this.credentials)) !== token;
    return rotated ? this.exchange(address, request, signal) : answer;
  }

  private learn({ mesh, nodes, tag }: Answer): void {
    this.id = this.headers["meshd-mesh"] = mesh;
    if (!tag) return;
    this.headers["meshd-nodes-tag"] = tag;
    this.addresses = [...new Set([...this.given, ...nodes])];
    this.vouched.forEach((address) => remember(this.token, address, { mesh, nodes }));
  }

  /** Tries one node, once, and returns the body of its reply. */
  async ask(address: string, request: Request, signal: AbortSignal): Promise<string> {
    const answer = await this.exchange(address, request, signal).catch((error: unknown) => {
      if (!this.id || !hasCode(error, "denied")) throw error;
    });
    if (answer?.mesh && ["", answer.mesh].includes(this.id)) {
      this.strangers.delete(address);
      this.learn(answer);
      if (answer.status < 300) return answer.body;
    }
    if (answer && (["", answer.mesh].includes(this.id) || refusal(answer).code === "unavailable")) throw refusal(answer);
    this.strangers.add(address);
    throw new UnreachableError(`${address} now belongs to another mesh`);
  }

  private async isAlive(address: string, signal: AbortSignal): Promise<boolean> {
    const ping = { ...greeting(), url: "/v1/whoami" }; // any answer will do, and this one does not grow with the mesh
    if (now() - this.wire(address).heard > NODE_TIME / 2) await settles(this.ask(address, ping, signal), NODE_TIME / 2);
    return now() - this.wire(address).heard < NODE_TIME;
  }

  /** Gives up on a node that is out of time, or shows no sign of life. */
  private askWatchfully(address: string, request: Request, allowed: number): Promise<string> {
    return scoped([request.signal], async (signal) => {
      const asking = this.ask(address, request, signal);
      const due = request.upload || request.download ? Infinity : now() + waitLeft(request) + allowed;
      while (!(await settles(asking, NODE_TIME / 3))) {
        const leftBehind = this.address !== address && waitLeft(request) > 0;
        if (leftBehind || now() > due || !(await this.isAlive(address, signal))) throw new UnreachableError("timed out");
      }
      return asking;
    });
  }

  /** Finds out which mesh the addresses mean. Otherwise two clients with one list could both hold a lock. */
  private async callTheRoll(signal: AbortSignal): Promise<void> {
    const [roll, answers] = [new RollCall(), new Map<string, Answer>()];
    const expected = new Map<string, string | undefined>(this.given.map((address) => [address, undefined]));
    for (const address of this.given) {
      const was = recall(this.token, address);
      if (was) roll.recalled.set(address, was);
      was?.nodes.filter((node) => !expected.has(node)).forEach((node) => expected.set(node, was.mesh));
    }
    const isKnown = (address: string) => answers.has(address) || roll.failures.has(address) || [...answers.values()].some(({ nodes }) => nodes.includes(address));
    const called = new Promise<unknown>((settled) => {
      const greetings = [...expected].map(async ([address, mesh]) => {
        try {
          const answer = await this.exchange(address, greeting(), signal);
          if (!answer.mesh || (mesh ?? answer.mesh) !== answer.mesh) throw refusal(answer);
          answers.set(address, answer);
          roll.seen.set(address, { mesh: answer.mesh, nodes: answer.nodes });
        } catch (error) {
          roll.failures.set(address, error);
        }
        if (answers.size > 0 && this.given.every(isKnown)) settled(true);
      });
      void Promise.all(greetings).then(settled);
    });
    await settles(called, NODE_TIME);
    if (this.id) return; // another call was quicker
    const at = [...expected.keys()].find((address) => answers.has(address)) ?? "";
    const [chosen, failures] = [answers.get(at), this.given.map((address) => roll.failures.get(address) ?? new UnreachableError("timed out"))];
    if (!chosen) throw failures.find((failure) => !hasCode(failure, "unavailable")) ?? failures[0];
    for (const [address, seen] of roll.seen) {
      if (this.given.includes(address)) remember(this.token, address, seen); // so that a mixed list stays refused while a node is down
    }
    this.vouched = this.given.filter((address) => roll.agrees(address, at, chosen));
    this.address = at;
    this.learn(chosen);
  }

  private async retry(request: Request): Promise<string> {
    if (request.private) {
      if (!this.id && this.given.length > 1) await scoped([request.signal], (signal) => this.callTheRoll(signal));
      return this.askWatchfully(this.given[0], request, Infinity);
    }
    let [due, allowed, troubled] = [request.began + (request.waitMs ?? 0) + PATIENCE, NODE_TIME, 0];
    for (let failures = 0; ; failures++) {
      let address = this.address;
      const tried = now();
      try {
        if (!this.id && (failures > 0 || this.given.length > 1)) {
          await scoped([request.signal], (signal) => this.callTheRoll(signal));
          address = this.address;
        }
        return await this.askWatchfully(address, request, allowed);
      } catch (error) {
        request.signal?.throwIfAborted();
        if (!hasCode(error, "unavailable")) throw error;
        this.moveOn(address);
        if ((now() - tried >= allowed && !request.waitMs) || error.problem?.slow) {
          [allowed, due] = [2 * allowed, Math.max(due, Math.min(now() + PATIENCE, request.began + SLOW_MESH))]; // the work may be slow, and not the node
        }
        if ((request.upload || request.download) && failures < 2) due += now() - tried;
        this.giveUpIfHopeless(request, error, failures > 0, (troubled ||= now()), now() > due);
        if (failures + 1 >= this.addresses.length) await sleep(Math.min(250, 20 * (failures + 1)) * (0.5 + Math.random()), request.signal);
      }
    }
  }

  private giveUpIfHopeless(request: Request, error: MeshError, again: boolean, troubled: number, overdue: boolean): void {
    const silent = error instanceof UnreachableError;
    const why = silent ? `no node answers at ${this.addresses.join(", ")} (${error.message})` : error.message;
    if (this.addresses.every((address) => this.strangers.has(address)) || (this.strangers.size > 0 && silent && overdue)) {
      throw new ReplacedError(`mesh ${this.id} has been replaced: another answers at ${[...this.strangers].join(", ")}; start again to use that one`);
    }
    // On a busy machine the first try can time out on this program's own start.
    if (!this.id && silent && again && now() - request.began > STARTUP_GRACE) {
      throw new MeshError("unavailable", `${why}; start one with \`meshd run\`, or name another in MESHD_ADDR`);
    }
    if (overdue && !(request.endless && this.id)) throw new MeshError("unavailable", why, error.problem);
    if (now() - troubled > NODE_TIME && now() - this.complained > SLOW_MESH) {
      this.complained = now();
      this.logger.warn(`meshd: still trying to reach the mesh: ${why}`);
    }
  }

  async call<M extends Method, P extends Path<M>>(method: M, path: P, input: Input<M, P> & Terms = {}): Promise<Reply<M, P>> {
    const parameters = (input.path ?? {}) as Record<string, string>;
    const url = path.replace(/{(\w+)}/g, (_, name: string) => encodeURIComponent(parameters[name].replace(/^\.{0,2}$/, "-")));
    const headers = { "idempotency-key": randomUUID(), ...input.headers };
    const text = await this.retry({ ...input, query: input.query ?? undefined, body: input.body ?? undefined, method, url, headers, began: now() });
    return (text ? JSON.parse(text) : undefined) as Reply<M, P>;
  }
}
