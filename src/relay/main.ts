// The image's program: `outrigger relay` without the rest of the command line.

import { messageOf } from "../kube/errors.ts";
import { VERSION } from "../protocol/versions.ts";
import { relayCommand } from "./command/command.ts";

relayCommand()
  .version(VERSION)
  .parseAsync()
  .catch((error: unknown) => {
    process.stderr.write(`outrigger: ${messageOf(error)}\n`);
    process.exit(1);
  });
