import { getPriority, setPriority } from "node:os";
import { assumeRole } from "../src/core/thread-role.ts";
import { runTask, type JobSetting, type TaskInput, type TaskName } from "../src/runtime/ingest/tasks.ts";

assumeRole("ingest");

// Queries come first for the cores. Only on Linux is a priority the thread's own, and not the whole process's.
const [NICER_BY, NICEST] = [5, 19];
try {
  if (process.platform === "linux") setPriority(Math.min(getPriority() + NICER_BY, NICEST));
} catch {
  // A sandbox may refuse it, and ingestion works as well without.
}

export default ({ setting, name, input }: { setting: JobSetting; name: TaskName; input: TaskInput<TaskName> }) =>
  runTask(setting, name, input);
