import type { GrpcConnection } from "./grpc.ts";

// Field numbers are those of etcd's rpc.proto.

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)];
}

function field(number: number, ...parts: Buffer[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  return Buffer.concat([Buffer.from([(number << 3) | 2, ...varint(length)]), ...parts]);
}

/** The tag of the field after the response's header. */
function tagAfterHeader(response: Buffer): number | undefined {
  return response[2 + (response[1] ?? 0)];
}

/** A transaction: if the key is at `version`, put the value. */
export async function putIfVersion(
  etcd: GrpcConnection,
  key: string,
  version: number,
  value: string,
) {
  const name = Buffer.from(key);
  const compare = field(1, field(3, name), Buffer.from([4 << 3, ...varint(version)]));
  const put = field(2, field(2, field(1, name), field(2, Buffer.from(value))));
  const response = await etcd.call("/etcdserverpb.KV/Txn", Buffer.concat([compare, put]));
  if (tagAfterHeader(response) !== 2 << 3) throw new Error(`etcd refused the write to ${key}`);
}

/** A linearizable read, which is etcd's default. */
export async function get(etcd: GrpcConnection, key: string) {
  const response = await etcd.call("/etcdserverpb.KV/Range", field(1, Buffer.from(key)));
  if (tagAfterHeader(response) !== ((2 << 3) | 2)) throw new Error(`etcd has no ${key}`);
}
