import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "./cache.ts";

const debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg";

export async function systemFamily(): Promise<"debian" | "ubuntu" | "other"> {
  const release = await readFile("/etc/os-release", "utf8").catch(() => "");
  if (/^ID="?debian/m.test(release)) return "debian";
  return existsSync("/usr/bin/apt-get") ? "ubuntu" : "other";
}

/** apt with package lists of its own in `scratch`. It installs nothing, and needs no root. */
export class PrivateApt {
  readonly #settings: string[];

  private constructor(private readonly scratch: string) {
    this.#settings = [
      `Dir::State::Lists "${join(scratch, "lists")}";`,
      `Dir::Cache "${join(scratch, "cache")}";`,
      'APT::Sandbox::User "root"; Debug::NoLocking "true"; Acquire::Languages "none";',
      // The system's hooks would refresh the system's caches.
      "#clear APT::Update::Pre-Invoke;",
      "#clear APT::Update::Post-Invoke;",
      "#clear APT::Update::Post-Invoke-Success;",
    ];
  }

  /** With the system's own sources, or with another Debian suite from the system's mirror. */
  static async open(scratch: string, suite?: string): Promise<PrivateApt> {
    const apt = new PrivateApt(scratch);
    await mkdir(join(scratch, "lists", "partial"), { recursive: true });
    await mkdir(join(scratch, "cache", "archives", "partial"), { recursive: true });
    if (suite) {
      const sources = join(scratch, "sources.list");
      await writeFile(
        sources,
        `deb [signed-by=${debianKeyring}] ${await mirror()} ${suite} main\n`,
      );
      apt.#settings.push(`Dir::Etc::SourceList "${sources}"; Dir::Etc::SourceParts "-";`);
    }
    await writeFile(join(scratch, "apt.conf"), `${apt.#settings.join("\n")}\n`);
    // One unreachable source fails the update, though the others may have all that we need.
    await apt.#run("apt-get", "update").catch((error) => (suite ? Promise.reject(error) : ""));
    return apt;
  }

  async dependenciesOf(name: string): Promise<string[]> {
    const listed = await this.#run("apt-cache", "depends", "--important", name);
    return Array.from(listed.matchAll(/Depends: ([\w.+-]+)$/gm), ([, found = ""]) => found);
  }

  /** The packages that installing this one would bring. */
  async missingFor(name: string): Promise<string[]> {
    const plan = await this.#run(
      "apt-get",
      "install",
      "--simulate",
      "--no-install-recommends",
      name,
    );
    return Array.from(plan.matchAll(/^Inst (\S+)/gm), ([, found = ""]) => found);
  }

  /** apt checks each download against the archive's signed index. */
  async unpack(packages: string[], folder: string): Promise<void> {
    await this.#run("apt-get", "download", ...new Set(packages));
    for (const file of await readdir(this.scratch)) {
      if (file.endsWith(".deb")) await run("dpkg", ["-x", join(this.scratch, file), folder]);
    }
  }

  async #run(program: string, ...words: string[]): Promise<string> {
    const options = { cwd: this.scratch, env: { ...process.env, LC_ALL: "C" }, timeout: 300_000 };
    return (await run(program, ["-c", join(this.scratch, "apt.conf"), ...words], options)).stdout;
  }
}

/** The repository that serves this system's own Debian release. */
async function mirror(): Promise<string> {
  const release = await readFile("/etc/os-release", "utf8");
  const codename = /^VERSION_CODENAME="?(\w+)/m.exec(release)?.[1];
  const format = ["--format", "$(RELEASE) $(COMPONENT) $(REPO_URI)"];
  const { stdout } = await run("apt-get", ["indextargets", "--no-release-info", ...format]);
  const sources = stdout.split("\n").map((line) => line.split(" "));
  const own = sources.filter(
    ([suite, component]) =>
      component === "main" && [codename, "stable", "oldstable"].includes(suite),
  );
  const found = own.find(([, , uri]) => /\/debian\/?$/.test(uri ?? "")) ?? own[0];
  if (!found?.[2]) throw new Error("apt has no Debian mirror");
  return found[2];
}
