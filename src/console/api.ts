// Calls to the daemon that served the page.
import { tabStore } from "./storage.ts";

/** The daemon's own message, or what went wrong on the way to it. */
export class ApiError extends Error {
  /** Zero if there was no answer. */
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

/** Relative to the page, which a proxy may serve below a path. `fetch` refuses a URL with a password in it. */
const urlOf = (path: string): URL => new URL(path, location.origin + location.pathname);

/** Set by signing in. The daemon keeps no session, so it goes with every request. */
export const AUTHORIZATION = "authorization";

function ownHeaders(): Record<string, string> {
  const authorization = tabStore().get<string>(AUTHORIZATION);
  return { "X-Requested-With": "ThawConsole", ...(authorization && { Authorization: authorization }) };
}

const noAnswer = (): ApiError => new ApiError("The daemon does not answer.", 0);

function refusal(status: number, body: string): ApiError {
  try {
    const { errorMessage } = JSON.parse(body) as { errorMessage?: string };
    if (errorMessage) return new ApiError(errorMessage, status);
  } catch {
    // It is a proxy's page.
  }
  return new ApiError(`The daemon answered ${status}.`, status);
}

export async function request(
  path: string,
  options: Omit<RequestInit, "headers"> & { headers?: Record<string, string> } = {},
) {
  const headers = { ...ownHeaders(), ...options.headers };
  const response = await fetch(urlOf(path), { ...options, headers }).catch((error: unknown) => {
    throw options.signal?.aborted ? error : noAnswer();
  });
  if (!response.ok) throw refusal(response.status, await response.text().catch(() => ""));
  return response;
}

export const getJson = async <T>(path: string, signal?: AbortSignal): Promise<T> =>
  (await (await request(path, { signal })).json()) as T;

export const postJson = async <T>(path: string, body: unknown, signal?: AbortSignal): Promise<T> =>
  (await (await request(path, { method: "POST", body: JSON.stringify(body), signal })).json()) as T;

/** `fetch` cannot tell how much of a body has been sent. */
export function upload(path: string, body: Blob, signal: AbortSignal, onProgress: (share: number) => void) {
  return new Promise<void>((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", urlOf(path));
    for (const [name, value] of Object.entries(ownHeaders())) call.setRequestHeader(name, value);
    call.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    call.onload = () => (call.status === 200 ? resolve() : reject(refusal(call.status, call.responseText)));
    call.onerror = () => reject(new ApiError("The upload broke off, or the file has changed since it was chosen.", 0));
    call.onabort = () => reject(new Error("The upload was broken off."));
    signal.addEventListener("abort", () => call.abort());
    call.send(body);
  });
}

export const withParameters = (path: string, parameters: Record<string, string | number>): string =>
  `${path}?${new URLSearchParams(Object.entries(parameters).map(([key, value]) => [key, String(value)])).toString()}`;
