// Plays one of the scenarios with the TypeScript client.
import { once } from "node:events";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { type Attempt, Client, FatalError, type MeshError, RateLimitError, type TaskError } from "meshd";

const [scenario, name] = process.argv.slice(2);
const client = new Client({ name });
const newFolder = () => mkdtempSync(join(tmpdir(), "folder"));
const codeOf = (error: MeshError) => error.code;

async function read() {
  console.log(await client.get("name").then((entry) => String(entry?.value), codeOf));
}

async function count() {
  let rounds = 0;
  for (; !(await client.get("stop")); rounds++) {
    await client.lock("counter", async () => client.put("count", String(Number((await client.get("count"))?.value ?? 0) + 1)), { ttlMs: 60_000 });
    await client.add(`rounds/${name}`);
  }
  console.log(String(rounds));
}

async function watch() {
  for await (const change of client.watch("count", { from: 1 })) {
    if (change.version === 0) return;
    console.log(String(change.value));
  }
}

async function hold() {
  await client.lock(
    `held/${name}`,
    async ({ signal }) => {
      console.log("held");
      await once(signal, "abort");
      console.log(codeOf(signal.reason));
    },
    { ttlMs: 6000 },
  );
}

async function handle(attempt: Attempt) {
  switch (attempt.text) {
    case "files": {
      const folder = newFolder();
      attempt.log(`got ${(await attempt.download(folder)).length}`);
      writeFileSync(join(folder, "out"), readFileSync(join(folder, "docs/deep/é.txt"), "utf8").toUpperCase());
      await attempt.attach(join(folder, "out"));
      return Uint8Array.of(0xff, 0);
    }
    case "limited":
      if (attempt.checkpoint.length > 0) return attempt.checkpoint;
      await attempt.spend(2.5, { model: "small" });
      await attempt.save("saved");
      throw new RateLimitError(1);
    case "parent":
      return `${await client.result(await client.addTask("child", { needs: name }))} ${await client.ask("Ship?", { skills: [name] })}`;
    case "fatal":
      throw new FatalError();
    case "hang":
      await Promise.all([once(attempt.signal, "abort"), client.send(name, "hi")]);
      return console.log("cancelled");
    case "tally":
      await client.add(`tally/${name}`);
  }
  return attempt.payload;
}

const work = () => client.work({ caps: name, slots: Number(process.env.SLOTS ?? 1) }, handle);

async function call() {
  let id = await client.addTask("files", { needs: name, attach: join(tmpdir(), "docs") });
  const [result, out] = [await client.result(id), readFileSync((await client.download(id, newFolder()))[0], "utf8")];
  console.log(`files ${result.toString("hex")} ${out.length} ${out[0]}`);
  const [ended] = await client.wait(await client.addTask("limited", { needs: name }));
  console.log(`limited ${ended.result} ${ended.spent}`);

  id = await client.addTask("parent", { needs: name });
  const news = client.events("question.*", { follow: true });
  while ((await client.inbox(name)).length === 0) await news.next();
  await client.answer((await client.inbox(name))[0].id, "yes");
  console.log(`parent ${await client.result(id)}`);
  console.log("fatal", await client.result(await client.addTask("fatal", { needs: name })).catch((error: TaskError) => error.task.state));
  const flow = await client.flow((await client.wait(await client.startFlow({ steps: { one: { needs: name } } }, { input: "first" })))[0].id);
  console.log("flow", flow.state, flow.steps.one.result);

  id = await client.addTask("hang", { needs: name });
  console.log("message", (await client.receive({ waitMs: 600_000 }))[0].text);
  await client.cancel(id);
  await client.emit(name, Uint8Array.of(0xff));
  for await (const event of client.events(name)) console.log("event", event.data.toString("hex"));
  console.log("lock", await client.lock(name, () => new Client().lock(name, () => "held twice", { waitMs: 0 }).catch(codeOf)));
}

async function mishap() {
  const blocking = ({ check }: { check(): void }) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4100);
    check();
    console.log("not told");
  };
  console.log(await client.lock("blocked/node", blocking, { ttlMs: 6000 }).catch(codeOf));
}

async function outlast() {
  const ends: Promise<unknown>[] = [];
  const watchOver = ({ signal }: { signal: AbortSignal }) => void ends.push(once(signal, "abort"));
  await client.lock(`outlasted/${name}`, watchOver);
  await ends.pop();
  console.log("lock over");
  const drain = new AbortController();
  const working = client.work({ caps: [name], signal: drain.signal }, watchOver);
  await client.wait(await client.addTask("", { needs: name }));
  await ends.pop();
  console.log("attempt over");
  drain.abort();
  await working;
}

async function agree() {
  const { cost, assignment } = await client.agree("turns", String(process.env.FILE), { parties: 4 });
  console.log(`${cost} ${assignment[name]}`);
}

const scenarios: Record<string, () => Promise<void>> = { read, count, watch, hold, work, call, mishap, outlast, agree };
await scenarios[scenario]();
