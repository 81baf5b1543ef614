import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../core/errors.ts";
import { randomName, type Run } from "./run.ts";

export type Attempt = { id: string; status: "running" | "succeeded" | "failed" | "canceled"; error?: string };

/** Runs one query at a time: a new one cancels the last, and so does the end of the component. */
export function useRunner() {
  const [attempt, setAttempt] = useState<Attempt>();
  const current = useRef<AbortController>();
  const cancel = (): void => current.current?.abort();
  useEffect(() => cancel, []);
  async function start(sql: string, work: (run: Run) => Promise<void>): Promise<void> {
    cancel();
    const controller = (current.current = new AbortController());
    const id = `console-${randomName()}`;
    const report = (status: Attempt["status"], error?: string): void => {
      if (current.current === controller) setAttempt({ id, status, error });
    };
    report("running");
    try {
      await work({ sql, id, signal: controller.signal });
      report("succeeded");
    } catch (error) {
      if (controller.signal.aborted) report("canceled");
      else report("failed", messageOf(error));
    }
  }
  return { attempt, isRunning: attempt?.status === "running", start, cancel };
}
