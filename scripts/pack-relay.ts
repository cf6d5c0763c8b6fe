// Makes the compressed bundle that a relay's ConfigMap holds. Usage: node scripts/pack-relay.ts [file]
// The default file is the chart's own, which a checkout needs before Helm can install from it without an image.
import { readFile, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { brotliCompressSync, constants } from "node:zlib";
import { bundleRelay } from "./bundle-relay.ts";

const IN_CHART = fileURLToPath(new URL("../deploy/chart/files/relay.mjs.br", import.meta.url));

/** Brotli and not gzip, because Helm keeps two copies in the Secret of a release, which may take 1 MiB in all. */
export async function packRelay(file: string = IN_CHART): Promise<void> {
  await bundleRelay(file);
  const params = { [constants.BROTLI_PARAM_QUALITY]: 10 };
  await writeFile(file, brotliCompressSync(await readFile(file), { params }));
}

if (import.meta.main) await packRelay(process.argv[2]);
