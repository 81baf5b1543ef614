// The roaring addon, which reads bitmap indexes. It is optional: without it, columns are scanned instead.
// Writing an index does not need it, so segments are the same everywhere.
import { createRequire } from "node:module";

/** The part of the addon that Thaw uses. Its own types are missing wherever it failed to install. */
export type Bitmap = {
  andInPlace(other: Bitmap): Bitmap;
  orInPlace(other: Bitmap): Bitmap;
  toUint32Array(): Uint32Array;
};
type BitmapClass = {
  new (): Bitmap;
  orMany(bitmaps: Bitmap[]): Bitmap;
  deserialize(bytes: Buffer, format: "portable"): Bitmap;
};

function load(): BitmapClass | null {
  try {
    return (createRequire(import.meta.url)("roaring") as { RoaringBitmap32: BitmapClass }).RoaringBitmap32;
  } catch {
    return null;
  }
}

let loaded: BitmapClass | null | undefined;

/** Null if the addon is not installed, or was not built for this Node. */
export const bitmapClass = (): BitmapClass | null => (loaded === undefined ? (loaded = load()) : loaded);
