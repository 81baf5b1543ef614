// The memory that kernels work in: one bounded arena a thread, handed out like a stack.
import { readFileSync } from "node:fs";
import { resourceLimit } from "../core/errors.ts";
import { builtFile } from "../core/package-files.ts";
import type { Kernels, Ptr } from "./kernels.ts";

const PAGE_BYTES = 65_536;
/** Addresses must fit a signed 32-bit integer. */
const MAX_MEMORY_BYTES = 2 ** 31 - PAGE_BYTES;
/** Kernels may run this far past the end of an array. */
export const PADDING = 128;

type TypedArray = Uint8Array | Int32Array | Uint32Array | BigInt64Array | Float64Array;
type ArrayType<T extends TypedArray> = {
  new (buffer: ArrayBuffer, byteOffset: number, length: number): T;
  BYTES_PER_ELEMENT: number;
};

/** Arrays are views of the arena, so an array's `byteOffset` is its address. Their content starts out arbitrary. */
export class Arena {
  readonly kernels: Kernels;
  readonly memory: Uint8Array<ArrayBuffer>;
  /** The same memory, as other types. */
  readonly words: Uint32Array;
  readonly longs: BigInt64Array;
  readonly doubles: Float64Array;
  readonly buffer: Buffer;
  /** Where the arena ends. Any memory above it is the thread's block cache. */
  readonly capacity: number;
  /** The first page holds the kernels' own tables, and keeps address 0 free to mean "none". */
  #top = PAGE_BYTES;
  readonly #imports: WebAssembly.Imports;

  constructor(bytes: number, cacheBytes: number) {
    // Reserved whole, because growing would detach every view. Pages cost nothing until they are touched.
    this.capacity = Math.ceil(bytes / PAGE_BYTES) * PAGE_BYTES;
    const pages = Math.floor(Math.min(this.capacity + cacheBytes, MAX_MEMORY_BYTES) / PAGE_BYTES);
    const memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    this.#imports = { env: { memory } };
    this.kernels = this.instantiate(readFileSync(builtFile("kernels.wasm"))) as unknown as Kernels;
    this.memory = new Uint8Array(memory.buffer);
    this.words = new Uint32Array(memory.buffer);
    this.longs = new BigInt64Array(memory.buffer);
    this.doubles = new Float64Array(memory.buffer);
    this.buffer = Buffer.from(memory.buffer);
  }

  /** Compiles a module that works in this memory. */
  instantiate(module: Uint8Array): WebAssembly.Exports {
    return new WebAssembly.Instance(new WebAssembly.Module(module as BufferSource), this.#imports).exports;
  }

  /** The bytes that are in use. */
  get used(): number {
    return this.#top;
  }

  /** Frees whatever `work` allocates. Nothing that must outlive it may be allocated inside. */
  scope<T>(work: () => T): T {
    const top = this.#top;
    try {
      return work();
    } finally {
      this.#top = top;
    }
  }

  allocate(bytes: number): Ptr {
    const address = this.#top;
    const top = address + Math.ceil((bytes + PADDING) / 64) * 64;
    if (top > this.capacity) {
      const limit = `${Math.round(this.capacity / 2 ** 20)} MiB`;
      throw resourceLimit(
        `this needs more than the ${limit} of working memory that a thread has (processing.arenaBytes)`,
      );
    }
    this.#top = top;
    return address;
  }

  /** Memory that is good until the next allocation. */
  borrow(bytes: number): Ptr {
    return (this.#top = this.allocate(bytes));
  }

  view<T extends TypedArray>(type: ArrayType<T>, address: Ptr, length: number): T {
    return new type(this.memory.buffer, address, length);
  }

  array<T extends TypedArray>(type: ArrayType<T>, length: number): T {
    return this.view(type, this.allocate(length * type.BYTES_PER_ELEMENT), length);
  }

  zeros(bytes: number): Ptr {
    const address = this.allocate(bytes);
    this.memory.fill(0, address, address + bytes);
    return address;
  }

  write(array: ArrayBufferView, address: Ptr): void {
    this.memory.set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength), address);
  }

  copyIn(array: ArrayBufferView): Ptr {
    const address = this.allocate(array.byteLength);
    this.write(array, address);
    return address;
  }

  holds(array: ArrayBufferView): boolean {
    return array.buffer === this.memory.buffer;
  }

  /** The address of an array that will only be read: where it is, if that is in the arena, or else of a copy. */
  locate(array: ArrayBufferView): Ptr {
    return this.holds(array) ? array.byteOffset : this.copyIn(array);
  }

  /** A copy with a buffer of its own, which can be transferred. */
  copyOut<T extends TypedArray>(type: ArrayType<T>, address: Ptr, length: number): T {
    const copy = Buffer.allocUnsafeSlow(length * type.BYTES_PER_ELEMENT);
    copy.set(this.memory.subarray(address, address + copy.length));
    return new type(copy.buffer, 0, length);
  }
}

let arena: Arena | undefined;

/** For a thread that has not used its arena yet. */
export function openArena(bytes: number, cacheBytes: number): void {
  arena = new Arena(bytes, cacheBytes);
}

export const threadArena = (): Arena => (arena ??= new Arena(2 ** 30, 0));

/** Runs `work` on this thread's arena, and frees what it allocates. */
export function withArena<T>(work: (arena: Arena) => T): T {
  const scoped = threadArena();
  return scoped.scope(() => work(scoped));
}

/** Zeros that last until the scope around the caller ends. A fresh buffer would cost a page fault for every 4 KiB. */
export const scratch = <T extends TypedArray>(type: ArrayType<T>, length: number): T =>
  threadArena().view(type, threadArena().zeros(length * type.BYTES_PER_ELEMENT), length);

/** The address of an array in the arena, or 0 for none. */
export const addressOf = (array: TypedArray | null): Ptr => array?.byteOffset ?? 0;

/** The least and the greatest of some longs in the arena, of which there is at least one. */
export function longBounds(values: Ptr, count: number): [min: bigint, max: bigint] {
  return withArena((scoped) => {
    const bounds = scoped.array(BigInt64Array, 2);
    scoped.kernels.boundsOfLongs(values, count, bounds.byteOffset);
    return [bounds[0]!, bounds[1]!];
  });
}
