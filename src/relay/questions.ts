import { listKeys } from "../backup/relay/keys.ts";
import { messageOf } from "../kube/errors.ts";
import { formatKey } from "../kube/object.ts";
import { encodeFrame } from "../protocol/frames.ts";
import { isPathSegment } from "../protocol/query.ts";
import type { Key } from "../protocol/run.ts";
import { Question } from "../protocol/tunnel.ts";
import type { Controllers } from "./controller/controllers.ts";
import { runNow, wake } from "./controller/wakes.ts";
import { heldFinalizers, missingPermissions } from "./observe/inspection.ts";
import type { Observer } from "./observe/observer.ts";
import type { RelayParts } from "./observe/parts.ts";
import { findObjects, statusOf, whyOf } from "./observe/reports.ts";

export interface Respondents {
  parts: RelayParts;
  controllers: Controllers;
  observer: Observer;
  stopping: boolean;
}

/** Answers a question that a Reconciler or an administrator has sent through the hub. Never rejects. */
export async function answerQuestion(respondents: Respondents, asked: unknown): Promise<string> {
  try {
    const question = Question.parse(asked);
    // A relay that is stopping has forgotten its keys, so it would report that none is failing.
    if (respondents.stopping && ["status", "metrics", "why", "objects", "keys"].includes(question.about))
      throw new Error("the relay is stopping");
    return encodeFrame({ report: await reportOn(respondents, question) });
  } catch (error) {
    return encodeFrame({ error: messageOf(error) });
  }
}

function reportOn({ parts, controllers, observer }: Respondents, question: Question): unknown {
  switch (question.about) {
    case "nothing":
      return true;
    case "wake": {
      const { controller: name, ...key } = question.key;
      const controller = controllers.named(name);
      // Outside the relay's scope the object cannot be read and its state may be wanted again, so the key sleeps on.
      const outOfScope = key.namespace !== undefined && parts.limits.namespaces?.includes(key.namespace) === false;
      if (!controller || outOfScope) return false;
      wake(controller, formatKey(key), question.uid);
      return true;
    }
    case "trigger":
      return trigger(controllers, question.key, question.cause ?? "manual");
    case "status":
      return statusOf(parts, question.brief);
    case "metrics":
      return observer.metrics.families();
    case "finalizers":
      return heldFinalizers(parts, question.uses);
    case "permissions":
      return missingPermissions(parts);
    case "objects":
      return findObjects(parts, question);
    case "keys":
      return listKeys(parts, question.after);
    case "logs":
      return observer.logs.read(question);
    case "query":
      return observer.query(question);
    case "failing":
      controllers.inheritFailures(question.keys);
      return true;
    case "webhook":
      for (const reviews of question.reviews) observer.metrics.served(reviews);
      return true;
    case "why":
      return question.keys.flatMap((key) => whyOf(parts, key) ?? []);
  }
}

/** Runs a key now. Gives `false` if no controller here has such an object. */
export function trigger(controllers: Controllers, { controller: name, ...key }: Key, cause: string): boolean {
  const controller = controllers.named(name);
  return controller !== undefined && isPathSegment(key.name) && runNow(controller, formatKey(key), cause);
}
