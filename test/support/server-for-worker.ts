import { createServer } from "node:http";

/**
 * An HTTP server for a Worker to call. It keeps idle connections open. Node would close them after a few seconds, and
 * a request that workerd sends on one at that moment would fail.
 */
export const serverForWorker = (handle) => createServer({ keepAliveTimeout: 0 }, handle);
