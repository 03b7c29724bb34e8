/** Files by their path, from a file chooser or from a drop that may hold folders. */
export type Chosen = Map<string, File>;

export function fromInput(input: HTMLInputElement): Chosen {
  return new Map(Array.from(input.files ?? [], (file) => [file.webkitRelativePath || file.name, file]));
}

export async function fromDrop(transfer: DataTransfer): Promise<Chosen> {
  const chosen: Chosen = new Map();
  // The browser empties the list of items once the event returns, so it is read before the first await.
  const items = Array.from(transfer.items, (item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  for (const { entry, file } of items) {
    if (entry?.isDirectory) await collect(entry, chosen);
    else if (file) chosen.set(file.name, file);
  }
  return chosen;
}

async function collect(entry: FileSystemEntry, chosen: Chosen): Promise<void> {
  if (entry.isFile) {
    const file = await new Promise<File>((done, fail) => (entry as FileSystemFileEntry).file(done, fail));
    chosen.set(entry.fullPath.slice(1), file);
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  // A reader gives about a hundred entries at a time, then none.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((done, fail) => reader.readEntries(done, fail));
    if (!entries.length) return;
    await Promise.all(entries.map((inner) => collect(inner, chosen)));
  }
}

/** The folders that become patients: those inside the one chosen folder, or else the chosen folders themselves. */
export function patientFolders(names: string[]): string[] {
  const paths = names.map((name) => name.split("/"));
  const level = new Set(paths.map((parts) => parts[0])).size === 1 ? 1 : 0;
  return [...new Set(paths.filter((parts) => parts.length > level + 1).map((parts) => parts[level]))].sort();
}
