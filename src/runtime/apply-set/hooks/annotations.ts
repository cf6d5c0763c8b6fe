// What Helm's annotations say about a hook.
import { own } from "../../../kube/object.ts";
import type { ObjectManifest } from "../manifest.ts";

type Annotated = { metadata: Pick<ObjectManifest["metadata"], "annotations"> };

const HOOK = "helm.sh/hook";

export function isHook({ metadata }: Annotated): boolean {
  return own(metadata.annotations ?? {}, HOOK) !== undefined;
}
