// Every pointer is an address in the arena. Kernels work in whole SIMD registers, so they may read and write up to
// 128 bytes past the end of an array; the arena pads each allocation by that much. A mask holds 0xff or 0 for each row.
// A `bool` result reaches JavaScript as 0 or 1, whatever its declared type says.
export * from "./aggregate";
export * from "./dictionary";
export * from "./json-lines";
export * from "./keys";
export * from "./lz4";
export * from "./masks";
export * from "./numbers";
export * from "./pack";
export * from "./parquet";
export * from "./partition";
export * from "./print";
export * from "./ranges";
export * from "./remember";
export * from "./shuffle";
export * from "./sort";
export * from "./spans";
export * from "./texts";
export * from "./times";
export * from "./tails";
