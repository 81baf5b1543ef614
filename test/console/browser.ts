// Chromium, and a daemon with a read-only and a read-write user, for the console's tests.
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { daemonForTests } from "./daemon.ts";

export const READER = { name: "reader", password: "reads-only-0123456789", role: "read-only" as const };
export const WRITER = { name: "writer", password: "wrïtes-too-0123456789", role: "read-write" as const };
export const TOKEN_USER = { name: "robot", token: "a-token-of-some-length-0123456789", role: "read-only" as const };

function launch(): Promise<Browser> {
  const folders = process.env.PATH!.split(delimiter);
  const paths = ["chromium", "chromium-browser"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const executablePath = paths.find((path) => existsSync(path));
  if (!executablePath) throw new Error("this test needs chromium on PATH");
  const quiet = ["gpu", "quic", "background-networking", "component-update", "sync"].map((what) => `--disable-${what}`);
  return chromium.launch({ executablePath, args: [...quiet, "--no-first-run"] });
}

export async function signIn(page: Page, { name, password }: { name: string; password: string }): Promise<void> {
  await page.getByLabel("Name", { exact: true }).fill(name);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
}

export function consoleForTests() {
  const daemon = daemonForTests({ server: { users: [READER, WRITER, TOKEN_USER] }, stream: { runSupervisors: false } });
  let browser: Browser;
  beforeAll(async () => void (browser = await launch()), 180_000);
  afterAll(() => browser?.close());

  /** Whatever a test does, the page may not ask another origin, break its policy, throw, or open a browser's dialog. */
  async function visit(url: string): Promise<Page> {
    const context = await browser.newContext();
    const page = await context.newPage();
    const [origins, faults] = [new Set<string>(), [] as string[]];
    context.on("request", (request) => origins.add(new URL(request.url()).origin));
    page.on("pageerror", ({ message }) => faults.push(message));
    page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
    page.on("console", (line) => /Content Security|Trusted/i.test(line.text()) && faults.push(line.text()));
    onTestFinished(async () => {
      await context.close();
      expect({ origins: [...origins], faults }).toEqual({ origins: [new URL(url).origin], faults: [] });
    });
    await page.goto(url);
    return page;
  }
  async function openConsole(fragment = "", user: typeof READER | typeof WRITER = READER): Promise<Page> {
    const page = await visit(`${daemon.url}/${fragment}`);
    await signIn(page, user);
    await page.locator(".editor .cm-content").first().waitFor({ state: "attached" });
    return page;
  }
  return { daemon, visit, openConsole, newPage: () => browser.newPage() };
}

export const eventually = <T>(read: () => Promise<T> | T) => expect.poll(read);

export const editorOf = (page: Page) => page.getByRole("textbox", { name: "SQL" });

export async function write(page: Page, sql: string): Promise<void> {
  await editorOf(page).press("Control+a");
  await page.keyboard.insertText(sql);
}

export async function start(page: Page, sql: string): Promise<void> {
  await write(page, sql);
  await page.keyboard.press("Control+Enter");
}

export const cellsOf = (page: Page, table = "Rows") =>
  page.getByRole("region", { name: table, exact: true }).locator("td").allTextContents();
export const statusOf = (page: Page) => page.getByRole("status").textContent();
export const open = (page: Page, name: string) => page.locator("nav").getByRole("link", { name }).click();
export const click = (within: Page | Locator, name: string) =>
  within.getByRole("button", { name, exact: true }).click();

export async function tabTo(target: Locator, key = "Tab"): Promise<void> {
  await target.waitFor();
  for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
    if (presses > 40) throw new Error(`${key} never reaches ${String(target)}`);
    await target.page().keyboard.press(key);
  }
}

/** The text of the file that `action` makes the page save. */
export async function downloadOf(page: Page, action: () => Promise<unknown>): Promise<string> {
  const [file] = await Promise.all([page.waitForEvent("download"), action()]);
  return readFileSync(await file.path(), "utf8");
}
