/** The server answered, and said no. */
export class Refused extends Error {
  constructor(
    readonly status: number,
    readonly body: Record<string, unknown>,
  ) {
    super(typeof body.detail === "string" ? body.detail : `The server refused the request (${status}).`);
  }
}

export class SignedOut extends Error {
  constructor() {
    super("Your sign-in has expired.");
  }
}

/** No answer came, so the request may or may not have taken effect. */
export class Unreachable extends Error {
  constructor() {
    super("The server is out of reach.");
  }
}

const PATIENCE_MS = 20_000;

export interface Reply<Body> {
  readonly status: number;
  readonly body: Body;
}

export async function request<Body>(method: string, url: string, json?: unknown): Promise<Reply<Body>> {
  let status: number;
  let body;
  try {
    const response = await fetch(url, {
      method,
      headers: { Accept: "application/json", "Content-Type": "application/json", "X-CSRFToken": csrfToken() },
      body: JSON.stringify(json),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    status = response.status;
    body = response.headers.get("Content-Type")?.includes("json") ? await response.json() : {};
  } catch {
    throw new Unreachable();
  }
  if (status === 401) throw new SignedOut();
  if (status >= 500) throw new Unreachable();
  if (status >= 400) throw new Refused(status, body);
  return { status, body };
}

/** A request that may outlive the page, and whose failure does not matter. */
export function tell(url: string): void {
  fetch(url, { method: "POST", headers: { "X-CSRFToken": csrfToken() }, keepalive: true }).catch(() => {});
}

export const get = async <Body>(url: string): Promise<Body> => (await request<Body>("GET", url)).body;
export const post = async <Body>(url: string, json: object = {}): Promise<Body> =>
  (await request<Body>("POST", url, json)).body;
export const pause = (ms: number): Promise<void> => new Promise((resume) => setTimeout(resume, ms));

/** Read each time: signing in again changes it. */
function csrfToken(): string {
  return /(?:^|; )csrftoken=([^;]*)/.exec(document.cookie)?.[1] ?? "";
}

/** The answer, or nothing if the server says no. Other failures pass through. */
export function unlessRefused<Body>(asked: Promise<Body>): Promise<Body | undefined> {
  return asked.catch((error) => (error instanceof Refused ? undefined : Promise.reject(error)));
}
