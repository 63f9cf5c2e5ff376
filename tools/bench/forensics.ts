export async function forensicsBench(): Promise<void> {}
