// Calls to the service. Paths are relative, so the dashboard also works under a proxy's prefix.

const KEY = "aftercast-key";
const NO_ANSWER = "The service does not answer. Is it running?";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail ?? (status ? `The service answered ${status}.` : NO_ANSWER));
    this.status = status;
  }
}

// The tab keeps the key, and loses it on closing.
export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (text) => sessionStorage.setItem(KEY, text),
  forget: () => sessionStorage.removeItem(KEY),
};

const authorization = () => (key.get() ? { Authorization: `Bearer ${key.get()}` } : {});

function address(path, query = {}) {
  const stated = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `v1/${path}${stated.length ? "?" : ""}${new URLSearchParams(stated)}`;
}

async function call(url, options) {
  const headers = { ...authorization(), ...options.headers };
  const response = await fetch(url, { ...options, headers }).catch(() => null);
  const body = await response?.json().catch(() => null);
  options.signal.throwIfAborted();
  if (!response?.ok || !body) throw new Refusal(response?.status ?? 0, body?.detail);
  return body;
}

export const listCollections = (signal) => call(address("collections"), { signal });

/** The calls under one collection. They end when `signal` does. */
export function collectionApi(name, signal) {
  const root = `collections/${encodeURIComponent(name)}`;
  return {
    get: (path = "", query = {}) => call(address(root + path, query), { signal }),
    post: (path, body) =>
      call(address(root + path), {
        signal,
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify(body),
      }),
    upload: (file, options, onProgress) =>
      upload(address(`${root}/files`, options), file, onProgress),
  };
}

// `fetch` cannot tell how much of a body has been sent.
function upload(url, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const form = new FormData();
    form.append("file", file);
    request.open("POST", url);
    request.responseType = "json";
    for (const header of Object.entries(authorization())) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () =>
      request.status === 200
        ? resolve(request.response)
        : reject(new Refusal(request.status, request.response?.detail));
    request.send(form);
  });
}
