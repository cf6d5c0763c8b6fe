// The relay's posts, against a scripted Worker on loopback and with a virtual clock.
import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { STREAM_TYPE } from "../../src/protocol/batch.ts";
import { deriveCredential } from "../../src/protocol/signing.ts";
import { Poster } from "../../src/relay/link/poster.ts";
import { Silence } from "../../src/relay/link/silence.ts";
import { createUplink } from "../../src/relay/link/uplink.ts";
import { virtualClock } from "../support/virtual-clock.ts";

async function setUp() {
  const clock = virtualClock();
  const server = createServer({ keepAliveTimeout: 0 });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const credential = await deriveCredential("secret", "prod-1", 1);
  const options = {
    workerUrl: `http://127.0.0.1:${server.address().port}`,
    cluster: "prod-1",
    credential: () => credential,
  };
  const poster = new Poster(await createUplink(options, clock), clock, () => {});
  onTestFinished(async () => {
    await poster.close();
    server.close().closeAllConnections();
  });

  /** Starts a post. `say` writes a line of the response, and resolves once the relay has read it. */
  async function post({ silences = 0 } = {}) {
    let heard;
    const onLine = () => heard.resolve();
    const ended = poster.post({ body: "x", timeoutMs: 600_000, silences, onArrived() {}, onLine }).then(
      () => "answered",
      (error) => (error instanceof Silence ? "given up" : error),
    );
    const [request, response] = await once(server, "request");
    response.setHeader("content-type", STREAM_TYPE);
    const say = () => {
      heard = Promise.withResolvers();
      response.write("line\n");
      return heard.promise;
    };
    const end = () => {
      response.end();
      return ended;
    };
    return { request, say, end, ended };
  }
  return { clock, post };
}

test("a request names the relay, and keeps its cluster on one version of the Worker", async () => {
  const { request } = await (await setUp()).post();
  expect(request.headers).toMatchObject({
    "user-agent": expect.stringMatching(/^outrigger-relay\/\d/),
    "cloudflare-workers-version-key": "prod-1",
  });
});

test("a stream is given up after 10 s of silence, and not before", async () => {
  const { clock, post } = await setUp();
  const stream = await post();
  for (let i = 0; i < 5; i++) {
    await stream.say();
    clock.advance(9000);
  }
  clock.advance(1000);
  expect(await stream.ended).toBe("given up");
});

test("behind a gateway that holds answers back, silence stops counting once a late answer has come", async () => {
  const { clock, post } = await setUp();
  for (const [silences, heldMs, result] of [
    [0, 15_000, "given up"],
    [1, 15_000, "answered"],
    [0, 50_000, "answered"],
  ]) {
    const stream = await post({ silences });
    clock.advance(heldMs);
    expect(await stream.end()).toBe(result);
  }
});
