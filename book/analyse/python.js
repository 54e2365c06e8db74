// The page's side of the worker: start it when first needed, ask one thing at a time, and end it.
let worker, waiting;

/** Why a request has no reply: `kind` is "unloadable", "crash" or "cancelled". */
export class Stopped extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/** End Python. Without headers from the server, nothing else can interrupt its work. */
export function stop(kind = "cancelled", message = "") {
  worker?.terminate();
  waiting?.reject(new Stopped(kind, message));
  worker = waiting = undefined;
}

export function start({ runtime, library, packed, wheels }) {
  if (worker) return;
  // A worker that has an address of its own obeys only the server's headers, not this page's policy.
  const source = new Blob([document.getElementById("worker").textContent], { type: "text/javascript" });
  worker = new Worker(URL.createObjectURL(source), { type: "module" });
  worker.onerror = (event) => stop("crash", event.message);
  worker.onmessage = ({ data }) => {
    const failure = ["unloadable", "crash"].find((kind) => kind in data);
    if (failure) stop(failure, data[failure]);
    else if (!data.reply) waiting?.onNews(data);
    else {
      waiting.resolve(data.reply);
      waiting = undefined;
    }
  };
  const full = (address) => new URL(address, location).href;
  const entries = wheels.map((wheel) => [wheel.name, { ...wheel, address: full(wheel.address) }]);
  worker.postMessage({ runtime: full(runtime), library: full(library), packed: packed && full(packed), wheels: Object.fromEntries(entries) });
}

/** Run one of the requests of bhrlab/web.py. `files` pairs each path in the form with its blob. */
export function ask(name, { form, files }, onNews) {
  return new Promise((resolve, reject) => {
    waiting = { resolve, reject, onNews };
    worker.postMessage({ name, form, files });
  });
}
