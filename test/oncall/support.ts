import { readFileSync } from "node:fs";
import { Shop } from "./operator.ts";

export const OPERATOR = "test/oncall/operator.ts";
export const BUGGY_CODE = "const currency = shop.spec.currency.toUpperCase();";
export const BUGGY_LINE = `${OPERATOR}:${readFileSync(OPERATOR, "utf8").split(BUGGY_CODE)[0].split("\n").length}:`;

export const putShop = (env, namespace, name, spec) =>
  env.apply({ apiVersion: Shop.apiVersion, kind: "Shop", metadata: { namespace, name }, spec });
