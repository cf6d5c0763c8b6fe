import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { Command } from "commander";
import { findDefinitions } from "./definitions.ts";
import { moduleSource } from "./module-source.ts";
import { readCluster } from "./read-cluster.ts";
import { readFiles } from "./read-files.ts";

interface Options {
  kubeconfig?: string;
  context?: string;
  output?: string;
  descriptions?: boolean;
}

export function importCommand(): Command {
  return new Command("import")
    .description("turn CRDs, from files or from a cluster, into typed kinds")
    .argument("[source...]", "YAML or JSON files, folders, or - for standard input; with --kubeconfig, CRDs or groups")
    .option("--kubeconfig <file>", "read the CRDs of this cluster")
    .option("--context <name>", "the context to use in that kubeconfig")
    .option("-o, --output <file>", "write the module here instead of printing it")
    .option("--descriptions", "keep descriptions in the schemas, where `outrigger crds` finds them, not in comments")
    .action(async (sources: string[], { kubeconfig, context, output, descriptions = false }: Options) => {
      if (!kubeconfig && context) throw new Error("--context needs --kubeconfig");
      if (!kubeconfig && sources.length === 0 && process.stdin.isTTY) {
        throw new Error("name the CRD files or folders to import, or pass --kubeconfig FILE");
      }
      const inputs = kubeconfig
        ? await readCluster({ kubeconfig, context }, sources)
        : await readFiles(sources.length > 0 ? sources : ["-"]);
      const source = moduleSource(findDefinitions(inputs), { descriptions });
      if (!output) return void process.stdout.write(source);
      await mkdir(dirname(output), { recursive: true });
      await writeFile(output, source);
    });
}
