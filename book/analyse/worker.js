// Runs Python for the page. It is started from a blob, so the page's security policy binds it too.
const READING = ["pandas", "charset-normalizer", "lazy-loader", "bhrlab"];
const ANALYSIS = ["matplotlib", "jinja2", "joblib", "tqdm"];
// Imported one at a time while the reader chooses, so that a request of hers waits for one at most.
const EARLY = ["bhrlab.analysis.study", "matplotlib", "matplotlib.figure", "bhrlab.show.report"];
const PATIENCE = 20; // Seconds without a byte.
const SETUP = `
import gc, os, site, sys

gc.set_threshold(200_000)  # By default it would collect thousands of times during the imports.
os.environ["MPLBACKEND"] = "agg"
os.environ["TQDM_BAR_FORMAT"] = "{desc}: {percentage:.0f}%, about {remaining} left"
# A file of the reader's must never be taken for a module.
sys.path[:] = filter(None, sys.path)
folder = site.getsitepackages()[0]
os.makedirs(os.environ.setdefault("BHRLAB_TEMPLATES", f"{folder}/.templates"))
folder
`;

let python, catalogue, extractDir, answer, queue;
let [fetched, awaited, quiet] = [0, 0, 0];
const [downloads, installed] = [new Map(), new Set()];

// Ticks are counted, not the clock's seconds, since none passes while Python is busy.
setInterval(() => {
  if (!awaited) return;
  postMessage({ fetched });
  if (++quiet >= PATIENCE) giveUp(new Error(`Nothing arrived for ${PATIENCE} seconds.`));
}, 1000);

/** Tell the page that Python cannot be had, and wait for it to end this worker. */
function giveUp(error) {
  postMessage({ unloadable: error.message });
  return new Promise(() => {});
}

/** Wait for something that the network must deliver. */
function watched(delivery) {
  if (!awaited++) quiet = 0;
  return delivery.catch(giveUp).finally(() => awaited--);
}

const plainFetch = fetch;
/** Fetch a file once, and count its bytes as they come. */
function download(address) {
  const load = async () => {
    const reply = await plainFetch(address);
    if (!reply.ok) throw new Error(`${address} gave the status ${reply.status}.`);
    const [reader, chunks] = [reply.body.getReader(), []];
    for (let part; !(part = await reader.read()).done; quiet = 0) {
      chunks.push(part.value);
      fetched += part.value.length;
    }
    return new Blob(chunks, { type: address.endsWith(".wasm") ? "application/wasm" : "" });
  };
  if (!downloads.has(address)) downloads.set(address, watched(load()));
  return downloads.get(address);
}
// Pyodide's own downloads are watched in the same way.
self.fetch = async (address) => new Response(await download(String(address)));
// If this fails, as it does in an old browser, Pyodide only logs a warning and waits for ever.
const { instantiateStreaming } = WebAssembly;
WebAssembly.instantiateStreaming = (...parts) => instantiateStreaming(...parts).catch(giveUp);

/** List the packages that are yet to be installed, with all that they need, each after its needs. */
function withNeeds(names) {
  const entries = names.map((name) => catalogue[name.toLowerCase().replaceAll("_", "-")]);
  const all = new Set(entries.flatMap((entry) => [...withNeeds(entry.depends), entry]));
  return [...all].filter((entry) => !installed.has(entry));
}

function request(names) {
  for (const entry of withNeeds(names)) download(entry.address);
}

async function install(names) {
  request(names);
  for (const entry of withNeeds(names)) {
    const content = await (await download(entry.address)).arrayBuffer();
    // loadPackage would link every compiled module at once. We import only some of them.
    if (entry.package_type === "shared_library") await python.loadPackage(entry.name);
    else python.unpackArchive(content, "zip", { extractDir });
    installed.add(entry);
  }
}

async function gunzip(blob) {
  return new Uint8Array(await new Response(blob.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer());
}

/** Put in place the packages that were installed and compiled when the site was built. */
function unpack(content) {
  const { FS, PATH } = python;
  let start = content.indexOf("\n".charCodeAt()) + 1;
  const sizes = JSON.parse(new TextDecoder().decode(content.subarray(0, start)));
  for (const folder of new Set(Object.keys(sizes).map(PATH.dirname))) FS.mkdirTree(folder);
  for (const [path, size] of Object.entries(sizes)) {
    FS.writeFile(path, content.subarray(start, (start += size)), { canOwn: true });
  }
}

async function start({ runtime, library, packed, wheels }) {
  const scripts = watched(Promise.all(["pyodide.mjs", "pyodide.asm.js"].map((name) => import(runtime + name))));
  for (const address of [`${runtime}pyodide.asm.wasm`, library]) download(address);
  const { packages } = JSON.parse(await (await download(`${runtime}pyodide-lock.json`)).text());
  for (const entry of Object.values(packages)) entry.address = runtime + entry.file_name;
  catalogue = { ...packages, ...wheels };
  // Only a PDF needs fonttools.
  packages.matplotlib.depends = packages.matplotlib.depends.filter((name) => name !== "fonttools");
  const ahead = packed && download(packed).then(gunzip);
  for (const entry of packed ? withNeeds([...READING, ...ANALYSIS]) : []) {
    if (entry.package_type !== "shared_library") installed.add(entry);
  }
  request([...READING, ...ANALYSIS]);
  const [{ loadPyodide }] = await scripts;
  python = await loadPyodide({ indexURL: runtime, stdLibURL: library });
  python.setStderr({
    write(bytes) {
      postMessage({ said: new TextDecoder().decode(bytes) });
      return bytes.length;
    },
  });
  extractDir = python.runPython(SETUP);
  if (ahead) unpack(await ahead);
  await install(READING);
  answer = python.pyimport("bhrlab.web").answer;
}

async function serve({ name, form, files }) {
  const ask = (name) => JSON.parse(answer(name, JSON.stringify(form)));
  const { FS, PATH } = python;
  try {
    for (const [path, file] of files) {
      FS.mkdirTree(PATH.join(FS.cwd(), PATH.dirname(path)));
      FS.writeFile(path, new Uint8Array(await file.arrayBuffer()));
    }
    const needs = { preview: [], analyse: ANALYSIS, figures: [...ANALYSIS, "fonttools"] };
    await install([...needs[name], ...ask("packages")]);
    postMessage({ working: true });
    postMessage({ reply: ask(name) });
  } finally {
    for (const [path] of files) FS.unlink(path);
  }
}

function enqueue(work) {
  queue = Promise.resolve(queue).then(work).catch((error) => postMessage({ crash: String(error) }));
}

async function prepare() {
  const pause = () => new Promise((resolve) => setTimeout(resolve, 30));
  const steps = [
    ...withNeeds(ANALYSIS).map((entry) => () => install([entry.name])),
    ...EARLY.map((name) => () => python.runPython(`import ${name}`)),
  ];
  await Promise.all(withNeeds(ANALYSIS).map((entry) => download(entry.address)));
  for (const step of steps) {
    enqueue(step);
    await queue;
    await pause();
  }
}

onmessage = ({ data }) => {
  enqueue(() => (data.runtime ? start(data).catch(giveUp) : serve(data)));
  if (data.runtime) queue.then(prepare);
};
