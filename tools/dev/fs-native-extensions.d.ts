// Pinned at 1.5.0, which has no types: 1.6 crashes Node 20 on import.
declare module "fs-native-extensions" {
  /** Locks the open file for as long as any copy of the descriptor exists. False if it is taken. */
  export function tryLock(descriptor: number): boolean;
}
