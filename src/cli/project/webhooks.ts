import { X509Certificate } from "node:crypto";
import { Command } from "commander";
import { readText } from "../../files/text.ts";
import { formatObjects } from "../../files/yaml.ts";
import { type AdminFlags, adminClient, v1, withAdminOptions } from "../admin/client.ts";

interface Flags extends AdminFlags {
  relayNamespace?: string;
  name?: string;
  webhookUrl?: string;
  caFile?: string;
  rotate?: boolean;
  overlap?: string;
  json?: boolean;
}

/** A conversion is only a part of its CRD, so it needs a field manager that owns no other part. */
const APPLY = "kubectl apply --server-side --force-conflicts --field-manager=outrigger-webhooks -f -";

export function webhooksCommand(): Command {
  const command = new Command("webhooks")
    .description("print what registers the Worker's admission and conversion webhooks in a cluster")
    .argument("<cluster>", "an enrolled cluster")
    .option("--relay-namespace <namespace>", "never reviewed, and nor is kube-system (default: outrigger)")
    .option("--name <name>", "of the two configurations; give each Worker its own (default: the relay's namespace)")
    .option("--webhook-url <url>", "where the API server reaches the Worker (default: the same as --url)")
    .option("--ca-file <file>", "PEM certificates that the API server should trust for it")
    .option("--rotate", "replace the secrets in the URLs")
    .option("--overlap <duration>", "with --rotate, how long the old secrets still work (default: 24h)")
    .option("--json", "print one JSON List instead of YAML")
    .addHelpText("after", `\nThe output holds secrets. Pipe it to:\n  ${APPLY}`);
  return withAdminOptions(command).action(async (cluster: string, flags: Flags) => {
    const { relayNamespace, name, webhookUrl, caFile, rotate, overlap } = flags;
    if (overlap !== undefined && !rotate) throw new Error("--overlap needs --rotate");
    const admin = adminClient(flags);
    const url = webhookUrl ?? admin.url;
    if (!url.startsWith("https://")) {
      throw new Error(`an API server calls only https URLs, not ${url}: give one with --webhook-url`);
    }
    const caBundle = caFile === undefined ? undefined : readCertificates(caFile);
    const { items } = await admin.call(v1.clusters[":id"].webhooks.$post, {
      param: { id: cluster },
      json: { url, name, relayNamespace, caBundle, rotate: rotate ? { overlap } : undefined },
    });
    const warning = flags.json ? "" : `# The URLs below hold secrets. Apply with:\n#   ${APPLY}\n`;
    process.stdout.write(warning + formatObjects(items, flags));
  });
}

/** Only the certificates, so that a key kept in the same file never leaves it. */
export function readCertificates(file: string): string {
  const blocks = readText(file, "the CA file").match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (!blocks) throw new Error(`${file} holds no PEM certificate`);
  return btoa(blocks.map((block) => new X509Certificate(block).toString()).join(""));
}
