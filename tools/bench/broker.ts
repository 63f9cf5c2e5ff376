export async function brokerBench(): Promise<void> {}
