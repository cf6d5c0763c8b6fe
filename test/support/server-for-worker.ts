import { createServer } from "node:http";

/**
 * An HTTP server for a Worker to call, which keeps idle connections open. By default Node closes an idle connection
 * after a few seconds. If the Worker reuses the connection just as it closes, the request fails.
 */
export const serverForWorker = (handle) => createServer({ keepAliveTimeout: 0 }, handle);
