// LZ4's block format, in which Druid compresses its columns. Input is not trusted.

/** Copies 16 bytes at a time, and so up to 15 more than `length`. */
function copyAhead(to: usize, from: usize, length: usize): void {
  let done: usize = 0;
  do v128.store(to + done, v128.load(from + done));
  while ((done += 16) < length);
}

/** Returns how many bytes it wrote, or -1 if the block is malformed or needs more than `room`. */
export function decompressLz4(at: usize, end: usize, output: usize, room: usize): i32 {
  let to = output;
  while (at < end) {
    const token = <usize>load<u8>(at++);
    let length = token >> 4;
    for (let more: usize = length === 15 ? 255 : 0; more === 255 && at < end && length <= room; length += more)
      more = load<u8>(at++);
    if (length > end - at || length > output + room - to) return -1;
    copyAhead(to, at, length);
    to += length;
    if ((at += length) === end) break;

    if (end - at < 2) return -1;
    const distance = <usize>load<u16>(at);
    at += 2;
    length = (token & 15) + 4;
    for (let more: usize = length === 19 ? 255 : 0; more === 255 && at < end && length <= room; length += more)
      more = load<u8>(at++);
    if (distance === 0 || distance > to - output || length > output + room - to) return -1;
    // A match may overlap what it writes, and then repeats it.
    if (distance >= 16) copyAhead(to, to - distance, length);
    else if (distance >= 8) for (let i: usize = 0; i < length; i += 8) store<u64>(to + i, load<u64>(to - distance + i));
    else for (let i: usize = 0; i < length; i++) store<u8>(to + i, load<u8>(to - distance + i));
    to += length;
  }
  return <i32>(to - output);
}
