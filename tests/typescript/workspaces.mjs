// Workspaces. test_typescript_client.py runs it beside the installed package.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { after, test } from "node:test";
import { ConflictError, ConnectionFailedError, check, NotFoundError, Sandlot } from "sandlot";
import { all, ODD_NAMES, text } from "./common.mjs";

const api = new Sandlot();
const box = await api.workspaces.ensure({ app: "app", user: "ann", chat: "chat #1" });
const { files } = box;
after(() => box.delete());

test("commands", async () => {
  const options = { stdin: "in", environment: { A: "a" } };
  const done = await box.exec("pwd; cat; echo $A >&2; exit 3", options);
  assert.equal(done.stdout, "/workspace/sessions/chat #1\nin");
  assert.throws(() => check(done), { message: "exit code 3: a" });
  const events = await all(box.stream("print('é\u2028' * 200_000)", { language: "python" }));
  assert.ok(events.pop().result.truncated);
  assert.equal(events.map((event) => event.text).join(""), `${"é\u2028".repeat(200_000)}\n`);

  const started = await box.start("echo up; sleep 999");
  const followed = box.follow(started);
  assert.equal((await followed.next()).value.text, "up\n");
  assert.equal((await box.getCommand(started.id)).exit_code, null);
  await box.kill(started, "TERM");
  assert.equal((await all(followed)).pop().result.exit_code, 143);
});

test("leaving a stream kills its command, and a stop ends it with an error", async () => {
  let pid;
  for await (const event of box.stream("echo $$ >&2; sleep 999")) {
    assert.equal(event.type, "stderr");
    pid = Number(event.text);
    break;
  }
  check(await box.exec(`while kill -0 ${pid}; do sleep 0.01; done`, { timeout_seconds: 100 }));

  const events = box.stream("echo up; sleep 999");
  await events.next();
  await box.stop();
  await assert.rejects(all(events), ConflictError);
});

test("cells", async () => {
  const cell = check(await box.runCell("import PIL.Image; PIL.Image.new('1', (1, 1))"));
  assert.equal(text(cell.results[0].data.subarray(1, 4)), "PNG");
  const failed = await box.runCell("throw Error('no')", { language: "javascript" });
  assert.throws(() => check(failed), /exception: .*no/);
});

test("odd paths", async () => {
  for (const name of ODD_NAMES) {
    const { path } = await files.write(`${name}/${name}`, name);
    assert.equal(path, `sessions/chat #1/${name}/${name}`);
    assert.equal(text(await files.read(`./${name}//${name}`)), name);
    assert.equal((await files.stat(name)).name, name);
    await files.delete(name, { recursive: true });
  }
  for (const path of ["../x", "a/../b", "../../../stop"]) {
    await assert.rejects(files.write(path, ""), { status: 400, message: /has "\.\."/ });
  }
  for (const path of ["..", ".", ""]) await assert.rejects(files.delete(path), TypeError);
});

test("files", async () => {
  assert.equal((await files.write("/workspace/top", "One\ntwo\n", { mode: 0o700 })).mode, "700");
  assert.equal((await files.mkdir("d/e")).type, "directory");
  assert.equal((await files.move("/workspace/top", "d/f")).name, "f");
  for (const content of [undefined, {}])
    await assert.rejects(files.write("d/f", content), TypeError);
  assert.equal(await files.replace("d/f", "two", "2"), 1);
  const matches = files.grep("one", { ignore_case: true, context: 1 });
  assert.deepEqual(await all(matches, (match) => match.after), [["2"]]);
  const entries = files.list("", { depth: 2, exclude: ["e", "x"] });
  assert.deepEqual(await all(entries, (entry) => entry.name), ["d", "f"]);
  assert.equal(await (await fetch((await box.preview({ path: "d/f" })).url)).text(), "One\n2\n");
  check(await box.exec("touch d/e/{1..1005}.n"));
  assert.equal(new Set(await all(files.glob("*.n"), (entry) => entry.name)).size, 1005);
});

test("large files are streamed", async () => {
  const [sent, received] = [createHash("md5"), createHash("md5")];
  const block = randomBytes(1 << 20);
  const assertLittleIsHeld = () => {
    gc();
    gc(); // The first only starts to free the buffers.
    assert.ok(process.memoryUsage().arrayBuffers < 16 << 20);
  };
  async function* chunks() {
    for (let count = 0; count < 48; count++) {
      sent.update(block);
      yield Buffer.from(block);
    }
    assertLittleIsHeld();
  }
  assert.equal((await files.write("large", chunks())).size, 48 << 20);
  let size = 0;
  for await (const chunk of await files.stream("large")) {
    received.update(chunk);
    size += chunk.length;
    if (size === 48 << 20) assertLittleIsHeld();
  }
  assert.equal(received.digest("hex"), sent.digest("hex"));

  const cutShort = await files.stream("large");
  await box.stop();
  await assert.rejects(all(cutShort), ConnectionFailedError);
});

test("a workspace's life", async () => {
  const identity = { app: "a/b", user: "表 ?", chat: "c", scope: "chat" };
  const made = await api.workspaces.ensure({ ...identity, idle_seconds: 99 });
  assert.deepEqual((await api.workspaces.get(made.id)).info.settings, { idle_seconds: 99 });
  await api.workspaces.ensure({ ...identity, idle_seconds: null });
  assert.deepEqual((await made.refresh()).settings, {});
  const states = { pause: "paused", resume: "running", stop: "stopped", archive: "archived" };
  for (const [step, state] of Object.entries(states)) {
    assert.equal((await made[step]()).state, state);
  }
  const listed = api.workspaces.list({ user: "表 ?", state: "archived" });
  assert.deepEqual(await all(listed, (info) => info.id), [made.id]);
  await made.delete();
  assert.equal(made.info.state, "deleted");
  await assert.rejects(made.refresh(), NotFoundError);
});
