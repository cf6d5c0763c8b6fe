import { remember } from "../../common/remember.ts";
import { type Resource, resourceName } from "../../kube/kind.ts";

const MAX_ECHOES = 5000;

/** Names one watch event. */
export function eventId(resource: Resource, version: string): string {
  return `${resourceName(resource)} ${version}`;
}

/** An echo is the watch event that one of this relay's own writes causes. These are the latest of them. */
export class Echoes {
  readonly #byEvent = new Map<string, { writer: string; exclusive: boolean }>();
  #unanswered = 0;

  /** Call this before a write is sent, and call its result once the write has been answered. */
  beginWrite(): () => void {
    this.#unanswered++;
    return () => void this.#unanswered--;
  }

  /** `exclusive` says that the event surely holds this write, and no other change that the writer has yet to see. */
  record(event: string, writer: string, exclusive: boolean): void {
    // A write that changes nothing is answered with the version of the write before it.
    if (exclusive || !this.#byEvent.has(event)) remember(this.#byEvent, event, { writer, exclusive }, MAX_ECHOES);
  }

  /** The writer's handler has been called on the reply to this write, so its event is no news to that writer. */
  noteSeen(event: string, writer: string): void {
    if (this.#byEvent.has(event)) this.#byEvent.set(event, { writer, exclusive: true });
  }

  /** An echo can overtake the reply to its write, so while a write is unanswered any event may turn out to be one. */
  mayBeEcho(event: string): boolean {
    return this.#unanswered > 0 || this.#byEvent.has(event);
  }

  isEcho(event: string): boolean {
    return this.#byEvent.has(event);
  }

  /** Whether the event shows a write by this writer and nothing else that is news to it. */
  isOnlyEchoOf(event: string, writer: string): boolean {
    const echo = this.#byEvent.get(event);
    return echo?.writer === writer && echo.exclusive;
  }

  /** After a restore of etcd, other people's changes get resourceVersions that our writes once had. */
  forget(resource: Resource): void {
    const prefix = eventId(resource, "");
    for (const event of this.#byEvent.keys()) if (event.startsWith(prefix)) this.#byEvent.delete(event);
  }
}
