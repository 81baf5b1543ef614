import { move, transferableSymbol, valueSymbol, workerData } from "piscina";
import { lowerPriority } from "../src/core/thread-priority.ts";
import { assumeRole } from "../src/core/thread-role.ts";
import { handleMessage, type ActorSetup, type Message } from "../src/engine/actor.ts";
import { openArena } from "../src/kernels/arena.ts";

assumeRole("processing");
const { arenaBytes, cacheBytes, demand, isSpare } = workerData as ActorSetup;
if (!isSpare) lowerPriority("processing");
openArena(arenaBytes, cacheBytes);

export default async function handle(message: Message): Promise<unknown> {
  const { reply, transfer } = await handleMessage(message, demand);
  return move({ [transferableSymbol]: transfer, [valueSymbol]: reply });
}
