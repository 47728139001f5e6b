// Reads the columns that reporting/packing.py writes.

const ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
  steps: BigInt64Array,
};

async function inflated(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpackedColumn({ packed, data }) {
  const planes = await inflated(data);
  if (packed === "json") return JSON.parse(new TextDecoder().decode(planes));
  const width = ARRAYS[packed].BYTES_PER_ELEMENT;
  const count = planes.length / width;
  const bytes = planes.map((_, at) => planes[(at % width) * count + Math.floor(at / width)]);
  const column = new ARRAYS[packed](bytes.buffer);
  if (packed !== "steps") return column;
  for (let row = 1; row < count; row += 1) column[row] += column[row - 1];
  return new Float64Array(column.buffer);
}

// A table with each of its packed columns read.
export async function unpacked(table) {
  const read = async ([name, value]) => [name, value?.packed ? await unpackedColumn(value) : value];
  return Object.fromEntries(await Promise.all(Object.entries(table).map(read)));
}
