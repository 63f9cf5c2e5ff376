import pRetry from "p-retry";

/** Repeats an assertion until it holds. */
export function eventually(check, maxRetryTime = 20_000) {
  const attempt = async () => {
    try {
      return await check();
    } catch (error) {
      // p-retry would give up on a TypeError.
      throw error instanceof TypeError ? new Error(error.message, { cause: error }) : error;
    }
  };
  return pRetry(attempt, { retries: 1e6, minTimeout: 20, factor: 1, maxRetryTime });
}

export function times(count, make) {
  return Array.from({ length: count }, (_, index) => make(index));
}
