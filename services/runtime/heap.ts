import { getHeapStatistics, setFlagsFromString } from "node:v8";

const slackBytes = 96 * 1024 * 1024;

/** Sets the garbage collector up for a server. It affects the whole process. */
export function tuneHeap(): void {
  // Its helper threads cost more than they save on the few cores that a pod has.
  setFlagsFromString("--no-parallel-scavenge");
  // V8 lets a heap grow fourfold between collections. That is cheap speed only while it is small.
  const adjust = () => {
    const percent = Math.round((100 * slackBytes) / getHeapStatistics().used_heap_size);
    setFlagsFromString(`--heap-growing-percent=${Math.min(300, Math.max(30, percent))}`);
  };
  adjust();
  setInterval(adjust, 250).unref();
}
