export { VERSION } from "../protocol/versions.ts";
