/** A patch or a variable that does not work for a cluster. Its message quotes no value, which could be a Secret's. */
export class RenderError extends Error {
  override readonly name = "RenderError";
}

/** Patches or variables would take the objects past a limit. */
export class RenderLimitError extends RenderError {}
