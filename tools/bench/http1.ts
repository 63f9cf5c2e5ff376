import { once } from "node:events";
import { connect, type Socket } from "node:net";

export interface Answer {
  status: number;
  body: string;
}

/** One keep-alive connection, kept lean: the load shares its cores with what it measures. */
export class Http1Connection {
  #received = "";
  #waiting: { resolve(answer: Answer): void; reject(error: Error): void } | undefined;

  private constructor(private readonly socket: Socket) {
    socket.setNoDelay().setEncoding("latin1");
    socket.on("data", (text: string) => this.#receive(text));
    socket.on("error", (error) => this.#waiting?.reject(error));
    socket.on("close", () => this.#waiting?.reject(new Error("the connection closed")));
  }

  static async open(url: string): Promise<Http1Connection> {
    const { port, hostname } = new URL(url);
    const socket = connect(Number(port), hostname);
    await once(socket, "connect");
    return new Http1Connection(socket);
  }

  /** `headers` is whole lines. The body is ASCII. */
  send(method: string, path: string, headers: string, body = ""): Promise<Answer> {
    const head = `${method} ${path} HTTP/1.1\r\nhost: bench\r\n${headers}content-length: ${body.length}`;
    this.socket.write(`${head}\r\n\r\n${body}`, "latin1");
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject };
    });
  }

  close(): void {
    this.socket.destroy();
  }

  #receive(text: string): void {
    const received = this.#received + text;
    const start = received.indexOf("\r\n\r\n") + 4;
    const length = /content-length: (\d+)/i.exec(received)?.[1];
    const whole =
      start >= 4 &&
      (length ? received.length >= start + Number(length) : received.endsWith("\r\n0\r\n\r\n"));
    this.#received = whole ? "" : received;
    if (whole)
      this.#waiting?.resolve({
        status: Number(received.slice(9, 12)),
        body: received.slice(start),
      });
  }
}
