import { once } from "node:events";
import { connect, type Socket } from "node:net";

const frames = { data: 0, headers: 1, reset: 3, settings: 4, ping: 6, windowUpdate: 8 };
const flags = { endStream: 1, ack: 1, endHeaders: 4 };

const wideWindow = Buffer.alloc(4);
wideWindow.writeUInt32BE(2 ** 31 - 2 ** 17);

function frame(type: number, flag: number, stream: number, payload: Buffer = Buffer.alloc(0)) {
  const head = Buffer.allocUnsafe(9);
  head.writeUIntBE(payload.length, 0, 3);
  head.writeUInt8(type, 3);
  head.writeUInt8(flag, 4);
  head.writeUInt32BE(stream, 5);
  return Buffer.concat([head, payload]);
}

/** As HPACK literals. Every name and value is under 127 bytes. */
function headerBlock(path: string): Buffer {
  const headers = {
    ":method": "POST",
    ":scheme": "http",
    ":path": path,
    ":authority": "bench",
    "content-type": "application/grpc",
    te: "trailers",
  };
  const literal = (text: string) => String.fromCharCode(text.length) + text;
  const fields = Object.entries(headers).map(
    ([name, value]) => `\0${literal(name)}${literal(value)}`,
  );
  return Buffer.from(fields.join(""), "latin1");
}

/**
 * gRPC calls with small messages. A real client library costs several times the CPU, which
 * on two cores would be taken from etcd and flatter us.
 */
export class GrpcConnection {
  #received: Buffer = Buffer.alloc(0);
  #nextStream = 1;
  readonly #blocks = new Map<string, Buffer>();
  readonly #listeners = new Map<number, () => void>();
  readonly #calls = new Map<
    number,
    { resolve(message: Buffer): void; reject(error: Error): void }
  >();

  private constructor(private readonly socket: Socket) {
    socket.setNoDelay().write("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    socket.write(
      Buffer.concat([frame(frames.settings, 0, 0), frame(frames.windowUpdate, 0, 0, wideWindow)]),
    );
    socket.on("data", (bytes: Buffer) => this.#receive(bytes));
    socket
      .on("error", () => {})
      .on("close", () => {
        for (const call of this.#calls.values()) call.reject(new Error("the connection closed"));
      });
  }

  static async open(port: number): Promise<GrpcConnection> {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect");
    return new GrpcConnection(socket);
  }

  call(path: string, message: Buffer): Promise<Buffer> {
    const stream = this.#send(path, message, flags.endStream);
    return new Promise((resolve, reject) => this.#calls.set(stream, { resolve, reject }));
  }

  /** A call that stays open, and is answered any number of times. */
  listen(path: string, message: Buffer, onAnswer: () => void): void {
    const stream = this.#send(path, message, 0);
    this.socket.write(frame(frames.windowUpdate, 0, stream, wideWindow));
    this.#listeners.set(stream, onAnswer);
  }

  #send(path: string, message: Buffer, flag: number): number {
    const stream = this.#nextStream;
    this.#nextStream += 2;
    const block = this.#blocks.get(path) ?? headerBlock(path);
    this.#blocks.set(path, block);
    const prefix = Buffer.alloc(5);
    prefix.writeUInt32BE(message.length, 1);
    // Calls made in one turn of the event loop share a write.
    this.socket.cork();
    this.socket.write(frame(frames.headers, flags.endHeaders, stream, block));
    this.socket.write(frame(frames.data, flag, stream, Buffer.concat([prefix, message])));
    process.nextTick(() => this.socket.uncork());
    return stream;
  }

  #receive(bytes: Buffer): void {
    let rest = this.#received.length > 0 ? Buffer.concat([this.#received, bytes]) : bytes;
    while (rest.length >= 9 && rest.length >= 9 + rest.readUIntBE(0, 3)) {
      const end = 9 + rest.readUIntBE(0, 3);
      this.#handle(
        rest.readUInt8(3),
        rest.readUInt8(4),
        rest.readUInt32BE(5),
        rest.subarray(9, end),
      );
      rest = rest.subarray(end);
    }
    this.#received = rest;
  }

  #handle(type: number, flag: number, stream: number, payload: Buffer): void {
    if (type === frames.settings || type === frames.ping) {
      if (flag & flags.ack) return;
      this.socket.write(frame(type, flags.ack, 0, type === frames.ping ? payload : undefined));
    } else if (type === frames.data) {
      this.#listeners.get(stream)?.();
      this.#calls.get(stream)?.resolve(payload.subarray(5));
      this.#calls.delete(stream);
    } else if (type === frames.reset || (type === frames.headers && flag & flags.endStream)) {
      this.#calls.get(stream)?.reject(new Error("the call failed"));
    }
  }
}
