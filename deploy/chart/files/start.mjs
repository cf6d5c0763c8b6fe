// Runs the relay from the compressed bundle beside this file. It is unpacked in memory, as the Pod can write nowhere.
import { readFileSync } from "node:fs";
import { registerHooks } from "node:module";
import { brotliDecompressSync } from "node:zlib";

const hooks = registerHooks({
  load(url) {
    hooks.deregister();
    return { format: "module", source: brotliDecompressSync(readFileSync(new URL(url))), shortCircuit: true };
  },
});
await import("./relay.mjs.br");
