export { redkey } from "./controller.ts";
export { kinds, Redkey, RedkeyConfig } from "./kinds.ts";
