// Talks to the server, and holds what every page needs of it.

const bus = new EventTarget();

/** @template T @param {string} line such as `GET /studio/library` @param {unknown} [body] @returns {Promise<T>} */
export async function ask(line, body) {
  const [method, path] = line.split(" ");
  const response = await fetch(path, { method, body: body instanceof Blob ? body : JSON.stringify(body) }).catch(() => {
    throw new Error("the studio does not answer; is `promptmgr studio` still running?");
  });
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(reply.error ?? response.statusText);
  return reply;
}

/** @param {string} type @param {unknown} [detail] */
export const tell = (type, detail) => bus.dispatchEvent(new CustomEvent(type, { detail }));

/** @template T @param {string} type @param {(news: T) => unknown} hear @param {AbortSignal} [signal] */
export const on = (type, hear, signal) =>
  bus.addEventListener(type, (event) => hear(/** @type {CustomEvent<T>} */ (event).detail), { signal });

/**
 * Runs work one at a time. Calls that come meanwhile share one more run.
 * @param {() => Promise<unknown>} work
 */
export function coalesced(work) {
  /** @type {Promise<unknown>} */
  let running = Promise.resolve();
  /** @type {Promise<unknown> | undefined} */
  let next;
  const start = () => ((next = undefined), (running = work()));
  return () => (next ??= running.then(start, start));
}

/**
 * Fetches now, and again whenever the server tells of a change, or may have while the page was not listening.
 * @param {string[]} types @param {() => Promise<unknown>} fetchIt @param {AbortSignal} [signal]
 */
export function follow(types, fetchIt, signal) {
  const refresh = coalesced(fetchIt);
  [...types, "hello"].forEach((type) => on(type, refresh, signal));
  return refresh();
}

export const known = {
  setup: /** @type {Setup} */ ({}),
  folders: /** @type {Folder[]} */ ([]),
  threads: /** @type {Listing[]} */ ([]),
};

export const loadLibrary = coalesced(async () => {
  Object.assign(known, /** @type {Library} */ (await ask("GET /studio/library")));
  tell("known");
});

let unsaved = 0;

const loadSetup = coalesced(async () => {
  /** @type {Setup} */
  const setup = await ask("GET /studio/settings");
  if (unsaved) return;
  const shownOf = (/** @type {Setup} */ { settings, writerFault }) => JSON.stringify([settings, writerFault]);
  const isNews = shownOf(setup) !== shownOf(known.setup);
  known.setup = setup;
  tell("setup", isNews);
});

/** @param {string} path such as `memory.autoCap` */
export const setting = (path) =>
  path.split(".").reduce((at, key) => Reflect.get(Object(at), key), /** @type {unknown} */ (known.setup.settings));

/** @param {string[]} keys @param {unknown} value @param {boolean} [isOnScreen] so that there is nothing to redraw */
export async function saveSetting(keys, value, isOnScreen) {
  if (isOnScreen)
    Reflect.set(
      keys.slice(0, -1).reduce((at, key) => (Object(at)[key] ??= {}), Object(known.setup.settings)),
      keys.at(-1) ?? "",
      value,
    );
  unsaved += 1;
  try {
    await ask(
      "PATCH /studio/settings",
      keys.reduceRight((inner, key) => ({ [key]: inner }), value),
    );
  } finally {
    unsaved -= 1;
    await loadSetup();
  }
}

/** The models that are on offer. @returns {ModelName[]} */
export function offeredModels() {
  const { settings, projectProviders } = known.setup;
  const usable = [...projectProviders.filter((it) => !it.problem), ...settings.providers];
  return usable.flatMap(({ name }) =>
    modelsOf(name).flatMap(([model, isOn]) => (isOn ? [{ provider: name, model }] : [])),
  );
}

/** @param {string} provider @returns {[string, boolean][]} */
export function modelsOf(provider) {
  const named = known.setup.projectProviders.find((it) => it.name === provider)?.models ?? [];
  return Object.entries({
    ...Object.fromEntries(named.map((model) => [model, true])),
    ...known.setup.settings.models[provider],
  }).map(([model, isOn]) => [model, Boolean(isOn)]);
}

/** A browser has six connections to a host, so only a tab that is in sight holds one. */
export async function connect() {
  /** @type {EventSource | undefined} */
  let source;
  const listen = () => {
    source?.close();
    if (document.hidden) return;
    source = new EventSource("/studio/news");
    source.onerror = () => document.body.classList.add("is-offline");
    source.onmessage = ({ data }) => {
      /** @type {News} */
      const news = JSON.parse(data);
      document.body.classList.remove("is-offline");
      tell(news.type, news);
    };
  };
  await Promise.all([follow(["library"], loadLibrary), follow(["settings"], loadSetup)]);
  document.addEventListener("visibilitychange", listen);
  listen();
}
