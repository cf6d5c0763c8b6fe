#!/usr/bin/env node
import { messageOf } from "../kube/errors.ts";
import { createProgram } from "./program.ts";

try {
  await createProgram().parseAsync();
} catch (error) {
  process.stderr.write(`outrigger: ${messageOf(error)}\n`);
  process.exitCode = 1;
}
