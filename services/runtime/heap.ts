import { getHeapStatistics, setFlagsFromString } from "node:v8";

const largeHeapBytes = 192 * 1024 * 1024;

/** Sets the garbage collector up for a server. It affects the whole process. */
export function tuneHeap(): void {
  // Its helper threads cost more than they save on the few cores that a pod has.
  setFlagsFromString("--no-parallel-scavenge");
  // Letting a small heap grow fourfold between collections is cheap speed. A large one may not.
  const adjust = () => {
    const large = getHeapStatistics().used_heap_size > largeHeapBytes;
    setFlagsFromString(`--heap-growing-percent=${large ? 30 : 300}`);
  };
  adjust();
  setInterval(adjust, 250).unref();
}
