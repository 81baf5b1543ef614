// zstd for tests, without any of Thaw's code.
import zstd from "@foxglove/wasm-zstd";

await zstd.isLoaded;

export const { compress, decompress } = zstd;
