import * as z from "zod";
import {
  createOperator,
  defineController,
  defineKind,
  defineValidatingWebhook,
  schemas,
  TerminalError,
} from "../../src/index.ts";
import { ConfigMap, Secret } from "../../src/kinds.ts";

export const Shop = defineKind({
  group: "example.com",
  version: "v1",
  kind: "Shop",
  spec: z.object({
    /** Without it, the controller has a bug. */
    currency: z.string().optional(),
    secret: z.string().optional(),
    refuse: z.boolean().optional(),
  }),
  status: z.object({ conditions: schemas.conditions().optional() }),
});

const shops = defineController({
  name: "shop",
  for: Shop,
  owns: [ConfigMap],
  reads: [Secret],
  async reconcile(shop, { client, log }) {
    const { name } = shop.metadata;
    log.info("pricing \u001b[2J<b>", { shop: name });
    const secret = shop.spec.secret ? await client.get(Secret, shop.spec.secret) : undefined;
    if (secret && shop.spec.refuse) {
      log.warn("about to sign in", { data: secret.data });
      throw new TerminalError(`the password ${atob(secret.data.password)} was refused`);
    }
    const currency = shop.spec.currency.toUpperCase();
    await client.apply(ConfigMap, { metadata: { name }, data: { currency } }, { owner: shop });
    const missing = shop.spec.secret !== undefined && !secret;
    const ready = {
      type: "Ready",
      status: missing ? "False" : "True",
      reason: missing ? "SecretMissing" : "Open",
      message: missing ? `waiting for ${shop.spec.secret}` : "",
      lastTransitionTime: shop.metadata.creationTimestamp,
    };
    await client.applyStatus(shop, { conditions: [ready] });
  },
});

const check = defineValidatingWebhook({ name: "check", failurePolicy: "Fail", for: Shop, validate() {} });

const operator = createOperator({ controllers: [shops], webhooks: [check] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
