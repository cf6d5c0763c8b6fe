import type { IssuedCredential } from "../../worker/admin/views.ts";

/** printf is built into the shell, so the credential does not show in the list of processes. */
function secretCommand(credential: string): string[] {
  return [
    `  printf %s '${credential}' |`,
    "    kubectl create secret generic outrigger-relay --namespace outrigger --from-file=credential=/dev/stdin \\",
    "      --dry-run=client --output yaml | kubectl apply --server-side --force-conflicts --filename -",
  ];
}

export function installInstructions(url: string, { id, credential }: IssuedCredential): string[] {
  return [
    `Enrolled ${id}. Its credential is shown only now. With kubectl pointing at that cluster, store it:`,
    "",
    "  kubectl create namespace outrigger --dry-run=client --output yaml | kubectl apply --filename -",
    ...secretCommand(credential),
    "",
    "Install the relay, with OUTRIGGER_IMAGE set to where you pushed its image:",
    "",
    "  helm install outrigger-relay deploy/chart --namespace outrigger \\",
    `    --set worker.url=${url} --set-string cluster.id=${id} \\`,
    '    --set cluster.existingSecret=outrigger-relay --set image.repository="$OUTRIGGER_IMAGE"',
    "",
    `Then check it with \`outrigger doctor ${id}\`.`,
  ];
}

export function rotationInstructions({ id, credential, previousUntil }: IssuedCredential): string[] {
  const old = previousUntil ? `works until ${new Date(previousUntil).toISOString()}` : "is revoked";
  return [
    `The old credential of ${id} ${old}. With kubectl pointing at that cluster, store the new one:`,
    "",
    ...secretCommand(credential),
    "",
    `The relays pick it up without a restart. \`outrigger doctor ${id}\` says when they have.`,
  ];
}
