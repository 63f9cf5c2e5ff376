import "../dev/local-names.ts";

// Loaded into each service with --import. Resident memory swings with the garbage collector by
// more than a slow leak adds in ten minutes, so on a signal it says what is left after a collection.

process.on("SIGUSR2", () => {
  globalThis.gc?.();
  const { heapUsed, external } = process.memoryUsage();
  console.log(JSON.stringify({ liveBytes: heapUsed + external }));
});
