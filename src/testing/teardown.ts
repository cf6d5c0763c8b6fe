/** How to stop the parts of something that has several. */
export interface Teardown {
  /** Says how to stop the part that was just started. */
  defer(stopPart: () => unknown): void;
  /** Stops every part once, newest first, even if one of them fails. */
  stop(): Promise<void>;
}

/** Runs `start`. If that fails half way, the parts that it had started are stopped. */
export async function withTeardown<T>(start: (teardown: Teardown) => Promise<T>): Promise<T> {
  const parts: (() => unknown)[] = [];
  async function stopAll(): Promise<void> {
    for (const stopPart of parts.toReversed())
      await Promise.resolve()
        .then(stopPart)
        .catch(() => {});
  }
  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => (stopping ??= stopAll());
  try {
    return await start({ defer: (stopPart) => void parts.push(stopPart), stop });
  } catch (error) {
    await stop();
    throw error;
  }
}
