import { lowerPriority } from "../src/core/thread-priority.ts";
import { assumeRole } from "../src/core/thread-role.ts";
import type { JobContext, TaskInput, TaskName } from "../src/ingest/job/tasks.ts";

assumeRole("ingest");

// Queries come first for the cores, even while this thread loads its code.
lowerPriority("ingest");
const { runTask } = await import("../src/ingest/job/tasks.ts");

export default ({ context, name, input }: { context: JobContext; name: TaskName; input: TaskInput<TaskName> }) =>
  runTask(context, name, input);
