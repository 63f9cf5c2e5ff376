import { GrpcConnection } from "./grpc.ts";
import { Http1Connection } from "./http1.ts";

export interface EtcdCaller {
  /** A transaction: if the key is at this version, put the value. */
  putIfVersion(key: { id: string; version: number }, value: string): Promise<void>;
  /** A linearizable read, which is etcd's default. */
  get(key: string): Promise<void>;
}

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

function overGrpc(etcd: GrpcConnection): EtcdCaller {
  return {
    async putIfVersion({ id, version }, value) {
      const name = Buffer.from(id);
      const compare = field(1, field(3, name), Buffer.from([4 << 3, ...varint(version)]));
      const put = field(2, field(2, field(1, name), field(2, Buffer.from(value))));
      const response = await etcd.call("/etcdserverpb.KV/Txn", Buffer.concat([compare, put]));
      if (tagAfterHeader(response) !== 2 << 3) throw new Error(`etcd refused the write to ${id}`);
    },
    async get(key) {
      const response = await etcd.call("/etcdserverpb.KV/Range", field(1, Buffer.from(key)));
      if (tagAfterHeader(response) !== ((2 << 3) | 2)) throw new Error(`etcd has no ${key}`);
    },
  };
}

function overJson(etcd: Http1Connection): EtcdCaller {
  const post = async (path: string, request: string, expected: string) => {
    const { body } = await etcd.send("POST", `/v3/kv/${path}`, "", request);
    if (!body.includes(expected)) throw new Error(`etcd answered ${body}`);
  };
  return {
    putIfVersion({ id, version }, value) {
      const compare = `{"key":"${btoa(id)}","target":"VERSION","version":${version}}`;
      const put = `{"request_put":{"key":"${btoa(id)}","value":"${Buffer.from(value).toString("base64")}"}}`;
      return post("txn", `{"compare":[${compare}],"success":[${put}]}`, '"succeeded":true');
    },
    get: (key) => post("range", `{"key":"${btoa(key)}"}`, '"kvs"'),
  };
}

/** The ways to call etcd differ threefold, so each is measured. They close when etcd does. */
export async function etcdCallers(url: string, port: number, count: number) {
  const many = <T>(open: () => Promise<T>) => Promise.all(Array.from({ length: count }, open));
  const shared = overGrpc(await GrpcConnection.open(port));
  return {
    "etcd, HTTP and JSON": (await many(() => Http1Connection.open(url))).map(overJson),
    "etcd, gRPC, a connection each": (await many(() => GrpcConnection.open(port))).map(overGrpc),
    "etcd, gRPC, one connection": await many(async () => shared),
  };
}

/** Resolves once the watch is in place. */
export async function watchEtcd(port: number, key: string, onChange: () => void): Promise<void> {
  const etcd = await GrpcConnection.open(port);
  return new Promise((created) => {
    let heard = 0;
    const request = field(1, field(1, Buffer.from(key)));
    etcd.listen("/etcdserverpb.Watch/Watch", request, () => (heard++ ? onChange() : created()));
  });
}
