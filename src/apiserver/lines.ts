import { StringDecoder } from "node:string_decoder";

/**
 * The whole lines of a stream, in the groups in which they arrive. A last line with no end is dropped: the stream was
 * cut off.
 */
export async function* readLines(chunks: AsyncIterable<Uint8Array>, maxLength: number): AsyncGenerator<string[]> {
  const decoder = new StringDecoder("utf8");
  let rest = "";
  for await (const chunk of chunks) {
    const lines = decoder.write(chunk).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    if (rest.length > maxLength) throw new RangeError(`a line is longer than ${maxLength} characters`);
    const whole = lines.filter((line) => line.trim() !== "");
    if (whole.length > 0) yield whole;
  }
}
