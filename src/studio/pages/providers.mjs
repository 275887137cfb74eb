// The providers, their keys and their models.

import { badge, button, empty, h, icon, iconButton, redraw, worded } from "./dom.mjs";
import { area, field, filterFor, input, masked, offerUndo, onChange, select, tick } from "./forms.mjs";
import { dialog, menu, toast } from "./overlay.mjs";
import { ask, known, modelsOf, saveSetting } from "./server.mjs";
import { count } from "./words.mjs";

/** Each API's name, and its vendor's own address. @type {Record<string, [string, string]>} */
const APIS = {
  "openai-chat": ["Chat Completions", ""],
  "openai-responses": ["OpenAI Responses", "https://api.openai.com/v1"],
  anthropic: ["Anthropic", "https://api.anthropic.com/v1"],
  gemini: ["Gemini", "https://generativelanguage.googleapis.com/v1beta"],
};

/** @param {string} name @param {OwnProvider | null} provider none to remove it */
function store(name, provider) {
  const all = known.setup.settings.providers.flatMap((it) => (it.name !== name ? [it] : (provider ?? [])));
  return saveSetting(["providers"], all);
}

/** @param {OwnProvider} [old] */
function providerDialog(old) {
  const address = input("baseUrl", old?.baseUrl, { required: true, placeholder: "http://127.0.0.1:8080/v1" });
  const suggest = (/** @type {HTMLSelectElement} */ { value }) =>
    Object.values(APIS).some(([, usual]) => usual === address.value) && (address.value = APIS[value][1]);
  const fields = [
    field("Name", input("name", old?.name, { required: true, readonly: Boolean(old) })),
    field(
      "API",
      onChange(
        select(
          "api",
          Object.entries(APIS).map(([api, [label]]) => [api, label]),
          old?.api,
        ),
        suggest,
      ),
      "llama.cpp, Ollama, vLLM and OpenRouter speak Chat Completions.",
    ),
    field("Base URL", address),
    !old && field("Key", input("key", "", { type: "password", placeholder: "If it needs one" })),
    field(
      "Timeout in seconds",
      input("timeout", old?.timeoutSeconds ?? 300, { type: "number", required: true, min: 1, max: 3600 }),
    ),
    field(
      "Tool calls",
      select(
        "toolMode",
        [
          ["native", "Native"],
          ["json", "As JSON"],
        ],
        old?.toolMode,
      ),
      "JSON is for models that have no tool calling. While tools are on, their replies do not stream.",
    ),
    field(
      "Headers",
      area(
        "headers",
        Object.entries(old?.headers ?? {})
          .map((pair) => pair.join(": "))
          .join("\n"),
        { rows: 2, placeholder: "Name: value, one a line", class: "code" },
      ),
    ),
  ];
  const submit = async (
    /** @type {Record<string, string>} */ { name, api, baseUrl, key, timeout, toolMode, headers },
  ) => {
    const header = (/** @type {string} */ line) => {
      if (!line.includes(":")) throw new Error("write each header as `Name: value`");
      return line.split(/:(.*)/, 2).map((part) => part.trim());
    };
    const pairs = Object.fromEntries(
      headers
        .split("\n")
        .filter((line) => line.trim())
        .map(header),
    );
    const keys = old?.keys ?? (key ? [{ secret: key, primary: true }] : []);
    const provider = {
      name: name.trim(),
      api: /** @type {Api} */ (api),
      baseUrl: baseUrl.trim(),
      headers: pairs,
      timeoutSeconds: Number(timeout),
      toolMode: /** @type {ToolMode} */ (toolMode),
      keys,
    };
    if (old) return store(old.name, provider);
    await saveSetting(["providers"], [...known.setup.settings.providers, provider]);
    fetchModels(provider.name);
  };
  dialog(old ? `Edit ${old.name}` : "Add a provider", fields, { submit });
}

/** @param {string} name */
const fetchModels = async (name) =>
  toast(
    `${count(await ask("POST /studio/providers/models", { name }), "model")} at ${name}. Tick those that you want on offer.`,
  );

/** @param {OwnProvider} provider */
function keyList(provider) {
  const withKeys = (/** @type {Key[]} */ keys) => store(provider.name, { ...provider, keys });
  const inUse = provider.keys.find((key) => key.primary) ?? provider.keys[0];
  const remove = async (/** @type {Key} */ key) => {
    await withKeys(provider.keys.filter((it) => it !== key));
    offerUndo("The key", () => {
      const now = known.setup.settings.providers.find((it) => it.name === provider.name);
      if (!now) return;
      const others = now.keys.map((it) => ({ ...it, primary: it.primary && !key.primary }));
      return store(now.name, { ...now, keys: others.toSpliced(provider.keys.indexOf(key), 0, key) });
    });
  };
  const row = (/** @type {Key} */ key) => {
    const promote = button(
      "Make primary",
      () => withKeys(provider.keys.map((it) => ({ ...it, primary: it === key }))),
      { class: "link" },
    );
    return h(
      "div",
      "row key",
      masked(key.secret),
      key === inUse ? badge("primary", "tag") : promote,
      h("span", "grow"),
      iconButton("trash", "Remove the key", () => remove(key)),
    );
  };
  const submit = (/** @type {Record<string, string>} */ { secret }) =>
    withKeys([...provider.keys, { secret, primary: false }]);
  return {
    rows: provider.keys.map(row),
    add: button("Add a key", () =>
      dialog("Add a key", field("Key", input("secret", "", { type: "password", required: true })), { submit }),
    ),
  };
}

/** @param {OwnProvider | ProjectProvider} provider */
function card(provider) {
  const [{ name, api }, own, result] = [provider, "keys" in provider ? provider : null, h("div", { role: "status" })];
  const test = async () => {
    /** @type {ConnectionTest} */
    const { health, faults } = await ask("POST /studio/providers/test", { name });
    redraw(
      result,
      badge(health),
      faults.map((fault, at) => fault && h("p", "problem", faults.length > 1 && `Key ${at + 1}: `, worded(fault))),
    );
  };
  const offer = (/** @type {string} */ model, /** @type {boolean} */ isOn, /** @type {boolean} */ isOnScreen) =>
    saveSetting(["models", name, model], isOn, isOnScreen);
  const addModel = () =>
    dialog("Add a model", field("Its name at the provider", input("model", "", { required: true })), {
      submit: ({ model }) => offer(model.trim(), true, false),
    });
  const remove = () =>
    dialog(`Remove ${name}?`, h("p", {}, "Its keys are deleted with it."), {
      verb: "Remove",
      isGrave: true,
      submit: () => store(name, null),
    });
  const [keys, problem] = [own && keyList(own), "problem" in provider && provider.problem];
  const more = own
    ? iconButton("more", "Provider menu", (anchor) =>
        menu(anchor, [
          ["Edit", () => providerDialog(own)],
          ["Remove", remove],
        ]),
      )
    : badge("from the project", "tag");
  const head = h(
    "div",
    "row",
    h("h3", {}, name),
    h(
      "span",
      "faint clipped grow",
      [APIS[api][0], "keys" in provider ? provider.baseUrl : provider.address].filter(Boolean).join(" · "),
    ),
    more,
  );
  if (problem)
    return h(
      "section",
      { class: "panel", "aria-label": name },
      head,
      h("p", "faint", worded(problem.replace("\nhint:", ";"))),
    );
  const ticks = modelsOf(name).map(([model, isOn]) => tick(model, isOn, (checked) => offer(model, checked, true)));
  const models = [filterFor(ticks), h("div", "ticks", ticks)];
  const actions = h(
    "div",
    "row wraps",
    button("Test connection", test),
    button("Fetch models", () => fetchModels(name)),
    button("Add a model", addModel),
    keys?.add,
  );
  return h("section", { class: "panel", "aria-label": name }, head, keys?.rows, models, actions, result);
}

export function providersTab() {
  const { projectProviders, settings, project } = known.setup;
  const [all, add] = [
    [...projectProviders, ...settings.providers],
    button([icon("add"), "Add a provider"], () => providerDialog(), { class: "primary" }),
  ];
  const problem = project?.problem && h("p", "problem", worded(project.problem));
  if (!all.length)
    return [problem, empty("No provider yet", "Add OpenAI, Anthropic, Gemini, or a server on your own machine.", add)];
  return [
    problem,
    h("div", "row", h("p", "faint grow", "Keys stay on this machine, and are only ever shown masked."), add),
    all.map(card),
  ];
}
