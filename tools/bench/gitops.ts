export async function gitopsBench(): Promise<void> {}
