import { type Child, createContext, useContext } from "hono/jsx/dom";
import type { Action } from "../../../protocol/access.ts";
import type { Send } from "./api.ts";
import type { Place } from "./place.ts";

/** A change that is made only once the user has confirmed it. */
export interface Confirmation {
  title: string;
  /** What will happen, in sentences. */
  consequence: string;
  /** What else to see before deciding, such as a diff. */
  details?: Child;
  /** The label of the button that goes ahead. */
  verb: string;
  /** Whether to ask how long the change is to last. */
  timed?: boolean;
  /** Gives what to tell the user. */
  run(send: Send, answers: { reason?: string | undefined; for?: string | undefined }): Promise<string>;
}

/** What the frame around every page offers to the page. */
export interface PageFrame {
  place: Place;
  refine(changes: Place): void;
  /** Whether pages keep asking for fresh data. */
  live: boolean;
  /** Counts the changes made from this tab. A page loads again when it rises. */
  changes: number;
  may(action: Action): boolean;
  /** Makes a change, and shows the text that it gives, or its failure after `Cannot ${what}`. */
  change(what: string, run: (send: Send) => Promise<string | undefined>): void;
  confirm(confirmation: Confirmation): void;
  sessionEnded(): void;
}

export const FrameContext = createContext<PageFrame | undefined>(undefined);

export function useFrame(): PageFrame {
  const frame = useContext(FrameContext);
  if (!frame) throw new Error("a page must be drawn inside the frame");
  return frame;
}
