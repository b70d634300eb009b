// Prints, as JSON, what zarrita makes of each array that is named: its elements, or null if it
// refuses. It comes on standard input, so that it finds zarrita in the current folder.
import FileSystemStore from "@zarrita/storage/fs";
import * as zarr from "zarrita";

async function read(path) {
  try {
    const array = await zarr.open(new FileSystemStore(path), { kind: "array" });
    return Array.from((await zarr.get(array)).data);
  } catch {
    return null;
  }
}

console.log(JSON.stringify(await Promise.all(process.argv.slice(2).map(read))));
