import { type DetailedError, Upload } from "tus-js-client";

export interface Slot {
  name: string;
  size: number;
  modified: number;
  received: number;
  url: string;
}

export interface Watcher {
  progress(bytes: number, files?: number): void;
  interrupted(): void;
}

const AT_ONCE = 4;
// Each request stays small enough for a proxy's body limit.
const CHUNK_BYTES = 16 * 2 ** 20;
// A break is waited out for an hour; the count starts again whenever bytes get through.
const RETRY_DELAYS = [0, 500, 1000, 2000, ...Array<number>(720).fill(5000)];

/** Send each file to its slot, from where the server has got to. Gives why any could not be sent. */
export async function sendAll(queue: [Slot, File][], headers: Record<string, string>, watcher: Watcher) {
  const failed: string[] = [];
  const waiting = queue.values();
  const lane = async () => {
    for (const [slot, file] of waiting)
      await send(slot, file, headers, watcher).then(
        () => watcher.progress(0, 1),
        (error) => failed.push(`${slot.name}: ${causeOf(error)}`),
      );
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  return failed;
}

function causeOf(error: DetailedError): string {
  const response = error.originalResponse;
  if (!response) return "The file could not be read, or the server could not be reached.";
  if (response.getStatus() === 400) return JSON.parse(response.getBody()).detail;
  return `The server answered ${response.getStatus()}.`;
}

function send(slot: Slot, file: File, headers: Record<string, string>, watcher: Watcher): Promise<unknown> {
  let counted = slot.received;
  return new Promise((onSuccess, onError) => {
    new Upload(file, {
      uploadUrl: slot.url,
      headers,
      chunkSize: CHUNK_BYTES,
      retryDelays: RETRY_DELAYS,
      // The server knows where each file stands, and file names must not stay behind in the browser.
      storeFingerprintForResuming: false,
      onProgress(sent) {
        watcher.progress(sent - counted);
        counted = sent;
      },
      // The default gives up as soon as the browser is offline.
      onShouldRetry(error) {
        const status = error.originalResponse?.getStatus() ?? 0;
        if (status >= 400 && status < 500 && status !== 409) return false;
        watcher.interrupted();
        // A file that was moved or changed fails like a lost network, but waiting would not help.
        file.slice(0, 1).arrayBuffer().catch(onError);
        return true;
      },
      onSuccess,
      onError,
    }).start();
  });
}
